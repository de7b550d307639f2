// One function of NOPS nops. Builds that differ in NOPS have it at the same offset.

  .text
  .globl work
  .type work, @function
work:
  .rept NOPS
    nop
  .endr
  ret
  .balign 64

  .section .note.GNU-stack, "", @progbits
