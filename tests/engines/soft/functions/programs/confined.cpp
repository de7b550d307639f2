// Calls functions of known cost in every way that --only-in must follow. Usage: confined SCENARIO

#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <thread>

extern "C" {
void burn(long rounds);  // 2 * rounds + 1 instructions.
void target(void (*callback)());
void tail_calls();
void recurses(long depth);
void reads_lines(const char* first, long lines);
}

asm(R"(
  .text
  .irp name, burn, target, tail_calls, recurses, reads_lines, never_called
  .type \name, @function
  .endr
burn: dec %rdi; jnz burn; ret
target: .cfi_startproc; push %rax; .cfi_adjust_cfa_offset 8; call *%rdi; pop %rax; ret; .cfi_endproc
tail_calls: mov $10, %edi; jmp burn
recurses: dec %edi; jz 1f; call recurses; 1: nop; ret
reads_lines: cmpb $0, (%rdi); add $64, %rdi; dec %rsi; jnz reads_lines; ret
never_called: ret
)");

namespace space {
template <int Rounds>
void instance() {
  burn(Rounds);
}
}  // namespace space

namespace {

constexpr long elsewhere = 1'000'000;
std::jmp_buf landing;

void small() { burn(100); }

void interrupt_often() {
  std::signal(SIGALRM, [](int) {});
  const itimerval often{{0, 50}, {0, 50}};
  setitimer(ITIMER_REAL, &often, nullptr);
}

/// On a stack that lies above the function's.
void take_signal() {
  std::array<char, 1 << 16> memory{};
  const stack_t stack{.ss_sp = memory.data(), .ss_flags = 0, .ss_size = memory.size()};
  sigaltstack(&stack, nullptr);
  struct sigaction action {};
  action.sa_handler = [](int) { small(); };
  action.sa_flags = SA_ONSTACK;
  sigaction(SIGUSR1, &action, nullptr);
  target([] {
    raise(SIGUSR1);
    burn(10'000);
  });
}

/// The function yields to a stack that lies above its own.
void yield_from_coroutine() {
  static std::array<char, 1 << 16> memory;
  static ucontext_t caller;
  static ucontext_t coroutine;
  getcontext(&coroutine);
  coroutine.uc_stack = {.ss_sp = memory.data(), .ss_flags = 0, .ss_size = memory.size()};
  coroutine.uc_link = &caller;
  makecontext(
      &coroutine, [] { target([] { swapcontext(&coroutine, &caller), small(); }); }, 0);
  swapcontext(&caller, &coroutine);
  for (int round = 0; round < 1000; ++round) small();
  swapcontext(&caller, &coroutine);
}

/// The function yields on one thread, and another resumes it. The coroutine's stack lies below both
/// of theirs, or above.
void migrate_coroutine(bool above) {
  using Stack = std::array<char, 1 << 16>;
  static Stack low;
  Stack high{};
  static ucontext_t caller;
  static ucontext_t coroutine;
  getcontext(&coroutine);
  coroutine.uc_stack = {.ss_sp = (above ? high : low).data(), .ss_flags = 0, .ss_size = low.size()};
  coroutine.uc_link = &caller;
  makecontext(
      &coroutine, [] { target([] { swapcontext(&coroutine, &caller), small(); }); }, 0);
  for (int turn = 0; turn < 2; ++turn) std::thread{[] { swapcontext(&caller, &coroutine); }}.join();
}

void run(std::string_view scenario) {
  if (scenario == "plain") {
    for (int round = 0; round < 1000; ++round) tail_calls();
    recurses(50);
    space::instance<1000>();
    space::instance<2000>();
  } else if (scenario == "longjmp") {
    if (setjmp(landing) == 0) target([] { std::longjmp(landing, 1); });
  } else if (scenario == "throw") {
    try {
      target([] { throw 0; });
    } catch (int) {
      burn(elsewhere);
    }
  } else if (scenario == "family") {
    std::thread{tail_calls}.join();
    if (fork() == 0) {
      tail_calls();
      execl("/proc/self/exe", "confined", "plain", nullptr);
    }
    wait(nullptr);
  } else if (scenario == "coroutine") {
    yield_from_coroutine();
  } else if (scenario.starts_with("migrates")) {
    migrate_coroutine(scenario == "migrates-above");
  } else if (scenario == "signal") {
    take_signal();
  } else if (scenario == "storm") {
    interrupt_often();
    for (int round = 0; round < 200'000; ++round) {
      tail_calls();
      asm volatile("mov $500, %%ecx; 1: dec %%ecx; jnz 1b" : : : "rcx");
    }
  } else if (scenario == "warm") {
    alignas(64) static std::array<char, 200UL * 64> lines;
    std::memset(lines.data(), 1, lines.size() / 2);
    reads_lines(lines.data(), 200);
  }
}

}  // namespace

int main(int /*count*/, char** arguments) {
  burn(elsewhere);
  run(arguments[1]);
  burn(elsewhere);
  std::free(strdup(arguments[1]));
}
