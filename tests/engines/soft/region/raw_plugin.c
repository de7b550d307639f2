// A library that makes system calls without libc.

long raw_call(long number, long first, long second, long third) {
  __asm__ volatile("mov $8, %%r10d; syscall"
                   : "+a"(number)
                   : "D"(first), "S"(second), "d"(third)
                   : "rcx", "r10", "r11", "memory");
  return number;
}
