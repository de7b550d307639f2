// Built twice, with the same layout and another name.
#include "function.inc"

BEGIN(NAME)  // 2n + 1
1:  dec %rdi
    jnz 1b
    ret
END(NAME)
