// Counts known regions on the perf engine, and prints the counts. With "rdpmc", read(2) is
// forbidden first, so they can have come in no other way. With "auto", the library chooses.
// With "far", it makes a jump that cannot be translated.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <perftally/counters.hpp>

namespace {

bool forbid_read() {
  sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_read, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const sock_fprog filter{4, rules};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

void show(const perftally::Counts& counts) {
  std::printf("%ld %ld\n", static_cast<long>(counts["instructions:u"].value().value_or(-1)),
              static_cast<long>(counts["branches:u"].value().value_or(-1)));
}

int count_on_any_engine() {
  auto counters = perftally::Counters::open("instructions:u,loads:u,atomics:u");
  if (!counters) return 1;
  for (const auto& count : counters->measure([] { asm volatile("lock orq $0, (%rsp)"); })) {
    if (count.status() != perftally::Status::exact) return 1;
    std::printf("%ld\n", static_cast<long>(count.value().value_or(-1)));
  }
  return 0;
}

}  // namespace

int main(int count, char** words) {
  using perftally::Reads;
  if (count > 1 && std::string_view{words[1]} == "auto") return count_on_any_engine();
  if (count > 1 && std::string_view{words[1]} == "far") {
    asm volatile("mov %%cs, %%eax; push %%rax; lea 1f(%%rip), %%rax; push %%rax; lretq; 1:"
                 :
                 :
                 : "rax");
    return 0;
  }
  const bool by_rdpmc = count > 1 && std::string_view{words[1]} == "rdpmc";
  auto counters = perftally::Counters::open(
      "instructions:u,branches:u", {.engine = perftally::Engine::perf,
                                    .reads = by_rdpmc ? Reads::user_space : Reads::system_call});
  if (!counters || counters->reads_in_user_space() != by_rdpmc) return 1;
  if (by_rdpmc && !forbid_read()) return 1;
  show(counters->measure([] {}));
  show(counters->measure([] { asm volatile(".rept 10; nop; .endr"); }));
  show(counters->measure([] {
    asm volatile("mov $1000000, %%ecx\n1: dec %%ecx; jnz 1b" : : : "rcx");
  }));
  return 0;
}
