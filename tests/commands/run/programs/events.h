// perf_event_open as a plain C program uses it, and loops whose counts are known.
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../../translator/programs/scenario.h"

typedef struct perf_event_attr Attributes;

static inline Attributes event(uint32_t type, uint64_t config) {
  return (Attributes){.type = type,
                      .size = sizeof(Attributes),
                      .config = config,
                      .disabled = 1,
                      .exclude_kernel = 1,
                      .exclude_hv = 1};
}

static inline Attributes instructions(void) {
  return event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
}

/// The descriptor, or an errno negated.
static inline int try_open(Attributes attributes, pid_t pid, int cpu, int leader) {
  const long descriptor = syscall(SYS_perf_event_open, &attributes, pid, cpu, leader, 0);
  return descriptor < 0 ? -errno : (int)descriptor;
}

static inline int open_in(int leader, Attributes attributes) {
  if (leader >= 0) attributes.disabled = 0;
  const int descriptor = try_open(attributes, 0, -1, leader);
  CHECK(descriptor >= 0);
  return descriptor;
}

static inline int open_alone(Attributes attributes) { return open_in(-1, attributes); }

static inline uint64_t value_of(int descriptor) {
  uint64_t value = 0;
  CHECK(read(descriptor, &value, sizeof value) == sizeof value);
  return value;
}

/// 2 instructions and 1 branch a pass.
static inline void spin(uint64_t passes) { __asm__ volatile("1: dec %0; jnz 1b" : "+r"(passes)); }

/// Enables the event for 4 instructions, 1 branch, 1 load and 1 store a pass, and for the 3
/// instructions that disable it.
static inline void count_loop(int descriptor, uint64_t passes) {
  uint64_t word = 0;
  long number = SYS_ioctl;
  long request = PERF_EVENT_IOC_ENABLE;
  __asm__ volatile(
      "syscall\n"
      "1: mov %[word], %%rcx; mov %%rcx, %[word]; dec %[passes]; jnz 1b\n"
      "mov %[ioctl], %%eax; mov %[disable], %%esi; syscall"
      : "+a"(number), "+S"(request), [passes] "+r"(passes), [word] "+m"(word)
      : "D"(descriptor), "d"(0), [ioctl] "i"(SYS_ioctl), [disable] "i"(PERF_EVENT_IOC_DISABLE)
      : "rcx", "r11", "memory");
}
