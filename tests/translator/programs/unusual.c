// Unusual instructions and addresses.

#include <asm/hwcap2.h>
#include <asm/ldt.h>
#include <asm/prctl.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "scenario.h"

static unsigned long gs_base(void) {
  unsigned long base = 1;
  CHECK(syscall(SYS_arch_prctl, ARCH_GET_GS, &base) == 0);
  return base;
}

static unsigned gs_selector(void) {
  unsigned selector = 1;
  __asm__ volatile("mov %%gs, %0" : "=r"(selector));
  return selector;
}

SCENARIO(gs_is_loaded_with_selectors) {
  enum { user_data = 0x2b, first_in_ldt = 7 };
  if (!(getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE)) skip("this kernel has no FSGSBASE");
  CHECK(syscall(SYS_arch_prctl, ARCH_SET_GS, 4096) == 0);
  __asm__ volatile("mov %0, %%gs" : : "r"(user_data));
  CHECK(gs_selector() == user_data && gs_base() == 0);
  __asm__ volatile("lea -128(%rsp), %rsp; push $0; pop %gs; lea 128(%rsp), %rsp");
  CHECK(gs_selector() == 0);

  int* low = mmap(NULL, 8, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
  low[1] = 42;
  const struct user_desc entry = {.base_addr = (unsigned long)low, .limit = 7, .seg_32bit = 1};
  if (syscall(SYS_modify_ldt, 1, &entry, sizeof entry) != 0) return;
  static const unsigned far_pointer[] = {4, first_in_ldt};
  int value = 0;
  __asm__ volatile("lgs %1, %0; mov %%gs:(%q0), %0" : "=&r"(value) : "m"(far_pointer));
  CHECK(value == 42 && gs_selector() == first_in_ldt);
}

static volatile sig_atomic_t traps;
static void count_trap(int signal) { traps += signal == SIGTRAP; }

SCENARIO(partial_when_it_single_steps_itself) {
  signal(SIGTRAP, count_trap);
  __asm__ volatile(
      "lea -128(%%rsp), %%rsp; lea 3f(%%rip), %%rax; pushf; pushf; orl $0x100, (%%rsp); popf\n"
      "jmp *%%rax; 3: call 1f; jmp 2f; 1: ret; 2: popf; lea 128(%%rsp), %%rsp"
      :
      :
      : "rax", "memory");
  CHECK(traps == 5);
}

static int twice(int value) { return 2 * value; }

SCENARIO(all_addresses_below_2_gb_can_be_had) {
  char* const start = (char*)0x70000000;
  const size_t size = 0x10000000;
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
  int (*volatile function)(int) = twice;
  CHECK(function(1) == 2 && mmap(start, size, PROT_NONE, flags, -1, 0) == start);
  CHECK(function(2) == 4 && munmap(start, size) == 0 && function(3) == 6);
}
