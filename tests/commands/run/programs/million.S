// Exactly 1,000,001 instructions, the final system call included.
  .globl _start
_start:
  mov $499998, %ecx
1:dec %ecx
  jnz 1b
  nop
  xor %edi, %edi
  mov $60, %eax  // exit
  syscall

  .section .note.GNU-stack, "", @progbits
