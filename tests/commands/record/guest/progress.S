// 3,000,006 instructions. After N of them, x1 is (N - 1) / 3: it counts the loop's rounds.
  .globl _start
_start:
  mov x1, #0
  mov x2, #1000000 & 0xffff
  movk x2, #1000000 >> 16, lsl #16
1:
  add x1, x1, #1
  cmp x1, x2
  b.ne 1b
  mov x0, #0
  mov x8, #93  // exit
  svc #0
