// An x86-64 program of exactly (PMI_RANK + 1) million instructions, for ranks 0 to 9.
// It takes no arguments.

  .globl _start
_start:
  movabs $0x4b4e41525f494d50, %rdx  // "PMI_RANK"
  xor %ecx, %ecx
1:  // 4 instructions for each variable, which the second loop makes up for.
  inc %ecx
  mov 16(%rsp, %rcx, 8), %rax
  cmp (%rax), %rdx
  jne 1b
  movzbl 9(%rax), %eax
  sub $('0' - 1), %eax
  imul $500000, %eax, %eax
  add %ecx, %ecx
  sub %ecx, %eax
  sub $5, %eax  // For the 10 instructions outside the loops.
2:
  dec %eax
  jnz 2b
  mov $60, %eax  // exit
  syscall
