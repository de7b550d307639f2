// x86-64 programs whose counts are known. Each runs the same loop of 999,998 instructions and
// 499,999 branches; a macro chooses what is around it.

.macro system_call number, first, second, third  // 5 instructions
  mov $\number, %eax
  mov \first, %edi
  mov \second, %esi
  mov \third, %edx
  syscall
.endm

.macro spin  // 999,999 instructions
  mov $499999, %ecx
1:
  dec %ecx
  jnz 1b
.endm

.macro order text, size  // 10 instructions
  system_call 1, $8, $\text, $\size
  system_call 0, $9, $answer, $5
.endm

  .globl _start
_start:
#if defined(NARROW)
  mov $1, %eax  // exit, on i386
  mov $32, %ebx
  int $0x80
#elif defined(CRASH)
  spin
  ud2
#elif defined(KILLED)  // 1,000,006 instructions
  spin
  mov $39, %eax  // getpid
  syscall
  xchg %eax, %edi
  mov $62, %eax  // kill
  mov $9, %esi
  nop
  syscall
#elif defined(PHASES)  // Sends orders to descriptor 8, and awaits each answer on 9.
  spin
  order enable, 7
  spin
  order disable, 8
  spin
  system_call 60, $0, $0, $0
#else  // 1,000,001 instructions. The kernel starts a program with rdi at 0.
  spin
  mov $60, %eax  // exit
  syscall
#endif

  .data
enable:
  .ascii "enable\n"
disable:
  .ascii "disable\n"
answer:
  .skip 5
