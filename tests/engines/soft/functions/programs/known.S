// Functions whose counts are known.
#include "function.inc"

BEGIN(spin)  // 2n + 1
1:  dec %rdi
    jnz 1b
    ret
END(spin)

// One block runs through the next four: by a call, by falling through, and by a jump.
BEGIN(caller)  // 2
    call falls
    ret
END(caller)

    .balign 16
BEGIN(falls)  // 2
    push %rbx
    pop %rbx
END(falls)

BEGIN(jumps)  // 3
    nop
    nop
    jmp lands
END(jumps)

    .balign 16
BEGIN(lands)  // 2
    lock incq -8(%rsp)
    ret
END(lands)

// The block's counter goes up before its load if it is entered at the top, and else after.
BEGIN(before_fault)  // 2
    xor %eax, %eax
    nop
END(before_fault)

BEGIN(faults)  // 1 before the load, and 1 after
    nop
    mov (%rdi), %rax
    nop
END(faults)

BEGIN(after_fault)  // 2
    xor %eax, %eax
    ret
END(after_fault)

BEGIN(makes_call)  // 3, of which the last ends the function
    mov %edx, %eax
    nop
    syscall
END(makes_call)

BEGIN(after_call)  // 1
    ret
END(after_call)

BEGIN(jumps_wild)  // 1, and a branch that faults
    movabs $0x4141414141414141, %rax
    jmp *%rax
END(jumps_wild)
