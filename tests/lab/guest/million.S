// Exactly 1,000,001 instructions, the final system call included.
  .globl _start
_start:
  mov w1, #499998 & 0xffff
  movk w1, #499998 >> 16, lsl #16
1:
  subs w1, w1, #1
  b.ne 1b
  mov x0, #0
  mov x8, #93  // exit
  svc #0
