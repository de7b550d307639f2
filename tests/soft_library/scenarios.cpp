// Uses the library on the soft engine, and prints what it counted. Usage: soft_scenarios NAME

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <latch>
#include <numeric>
#include <perftally/perftally.hpp>
#include <thread>

#include "translator/request.hpp"

#define QUOTED(...) #__VA_ARGS__
#define EXPANDED(...) QUOTED(__VA_ARGS__)

using namespace perftally;

namespace {

constexpr const char* all_six = "instructions,branches,conditional-branches,loads,stores,atomics";

template <int Count>
[[gnu::always_inline]] inline void nops() {
  asm volatile(".rept %c0; nop; .endr" : : "i"(Count));
}

Counters open_soft(const char* events = "instructions", Scope scope = Scope::thread) {
  return Counters::open(events, {.scope = scope, .engine = Engine::soft}).value();
}

void show_flags(const Count& count) {
  for (const Flag flag : {Flag::proxy, Flag::perturbed, Flag::disturbed, Flag::partial}) {
    if (count.flags().has(flag)) std::printf("(%s)", to_string(flag).data());
  }
}

/// For counts whose values are not known beforehand.
void show_status(const char* name, const Counts& counts) {
  std::printf("%s", name);
  for (const Count& count : counts) {
    std::printf(" %s/%s", to_string(count.engine()).data(), to_string(count.status()).data());
    show_flags(count);
  }
  std::printf("\n");
}

void show(const char* name, const Counts& counts) {
  std::printf("%s", name);
  for (const Count& count : counts) {
    if (count.status() == Status::exact) {
      std::printf(" %lu", count.value().value_or(0));
    } else {
      std::printf(" %s: %s", to_string(count.status()).data(), count.reason().c_str());
    }
    show_flags(count);
  }
  std::printf("\n");
}

void expect(bool holds, const char* what) {
  if (!holds) std::printf("not so: %s\n", what);
}

/// A program that was started normally must run natively again. Asks as the library does.
void expect_released() {
  using translator::Request;
  Request request{};
  for (const Request::Kind kind : {Request::hold, Request::release}) {
    request.kind = kind;
    asm volatile(EXPANDED(PERFTALLY_REQUEST_NOP) : : "D"(&request) : "memory");
  }
  expect(request.served == request.launched, "the thread was released");
}

Counts ten_nops(Counters& counters) {
  return counters.measure([] { nops<10>(); });
}

void exact() {
  Counters counters = open_soft(all_six);
  counters.start();
  const Counts none = counters.stop();
  counters.start();
  nops<1>();
  const Counts one = counters.stop();
  counters.start();
  nops<1000>();
  const Counts thousand = counters.stop();
  for (const Counts& counts : {none, one, thousand}) show("bare", counts);
  show("measure", counters.measure([] {}));
  show("measure", counters.measure([] { nops<1000>(); }));
  show("mixed", counters.measure([] {
    asm volatile(
        "mov $100, %%ecx; 1: lock incl -8(%%rsp); mov -8(%%rsp), %%eax; jmp 2f; 2: dec %%ecx; jnz "
        "1b"
        :
        :
        : "eax", "ecx", "cc", "memory");
  }));
  expect(none.at(0).bias() > 0 && none.at(0).raw() == none.at(0).bias(), "the bias is readable");
}

void automatic() {
  Counters counters = Counters::open("instructions,instructions:k,cycles").value();
  const Counts counts = ten_nops(counters);
  show_status(counts.at(0).counted_as().c_str(), counts);
  for (const std::string& note : counters.notes()) std::puts(note.c_str());
}

void beside_the_kernel() {
  Counters both = open_soft("task-clock,instructions,page-faults:u");
  show_status("both", ten_nops(both));
  expect(ten_nops(both).at(1).value() == 10, "the kernel's reads are part of the bias");

  Counters kernel = Counters::open("task-clock", {.engine = Engine::perf}).value();
  Counts inside;
  both.measure([&] { inside = ten_nops(kernel); });
  show_status("inside", inside);
  show_status("around", kernel.measure([&] { ten_nops(both); }));
  show_status("apart", ten_nops(kernel));
}

using Body = void (*)(void*);

/// Calibrated with a bare `ret`, as the C interface is.
Counters open_for_functions() {
  return Counters::open("instructions", {.engine = Engine::soft}, nullptr).value();
}

void plugins() {
  Counters counters = open_for_functions();
  void* first_address = nullptr;
  for (const char* name :
       {"libsoft_plugin_10.so", "libsoft_plugin_20.so", "libsoft_plugin_10.so"}) {
    void* plugin = dlopen(name, RTLD_NOW);
    void* work = dlsym(plugin, "work");
    if (first_address == nullptr) first_address = work;
    expect(work == first_address, "the address was used again");
    const Counts counts = counters.measure(reinterpret_cast<Body>(work), nullptr);
    dlclose(plugin);
    show("plugin", counts);
  }
}

/// The translator sees none of the system calls of a thread that runs natively.
void plugins_of_another_thread() {
  configure_regions("instructions", {.engine = Engine::soft}).value();
  {
    const Region outer{"outer"};
    Counters counters = open_for_functions();
    void* plugin = nullptr;
    void* work = nullptr;
    for (const char* name : {"libsoft_plugin_10.so", "libsoft_plugin_20.so"}) {
      std::thread{[&] {
        if (plugin != nullptr) dlclose(plugin);
        plugin = dlopen(name, RTLD_NOW);
        void* const before = std::exchange(work, dlsym(plugin, "work"));
        expect(before == nullptr || before == work, "the address was used again");
      }}.join();
      show("plugin", counters.measure(reinterpret_cast<Body>(work), nullptr));
    }
  }
}

void generated_code() {
  constexpr int writable = PROT_READ | PROT_WRITE;
  Counters counters = open_for_functions();
  for (const int protection : {writable | PROT_EXEC, PROT_READ | PROT_EXEC}) {
    void* code = mmap(nullptr, 4096, writable | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (const std::size_t length : {30, 5, 60}) {
      if ((protection & PROT_WRITE) == 0) mprotect(code, 4096, writable);
      std::memset(code, 0xc3, 4096);
      std::memset(code, 0x90, length);
      if ((protection & PROT_WRITE) == 0) mprotect(code, 4096, protection);
      show("code", counters.measure(reinterpret_cast<Body>(code), nullptr));
    }
  }
}

pid_t own_process = 0;

/// 4 instructions, and libc's 2 that return from the handler.
void raise_by_hand() {
  asm volatile("mov $62, %%eax; mov %0, %%edi; mov %1, %%esi; syscall"
               :
               : "m"(own_process), "i"(SIGUSR1)
               : "rax", "rdi", "rsi", "rcx", "r11", "memory");
}

void earlier_handler() {
  own_process = getpid();
  struct sigaction before {};
  before.sa_handler = [](int) { nops<100>(); };
  before.sa_flags = SA_RESTART;
  sigaddset(&before.sa_mask, SIGUSR2);
  sigaction(SIGUSR1, &before, nullptr);
  sigaction(SIGUSR1, nullptr, &before);
  const auto is_unchanged = [&] {
    struct sigaction now {};
    sigaction(SIGUSR1, nullptr, &now);
    return now.sa_handler == before.sa_handler && now.sa_flags == before.sa_flags &&
           sigismember(&now.sa_mask, SIGUSR2) == 1 && sigismember(&now.sa_mask, SIGINT) == 0;
  };

  Counters counters = open_soft();
  show("handled", counters.measure([] { raise_by_hand(); }));
  counters.measure([&] { expect(is_unchanged(), "the action looks the same inside"); });
  expect(is_unchanged(), "the action is as it was");
  raise_by_hand();
}

void from_a_handler() {
  static Counters inner = open_soft();
  static Counts counts;
  std::signal(SIGUSR1, [](int) { counts = ten_nops(inner); });  // NOLINT(*-signal-handler)
  std::raise(SIGUSR1);
  show("handler", std::exchange(counts, {}));
  expect_released();
  show_status("interrupted", open_soft().measure([] { std::raise(SIGUSR1); }));
  show("handler", counts);
}

[[gnu::noinline]] void throw_one() { throw 1; }

void throw_and_catch() {
  try {
    throw_one();
  } catch (int) {
    nops<1>();
  }
}

void exceptions() {
  Counters counters = open_soft();
  throw_and_catch();  // The first one binds symbols and fills the unwinder's caches.
  throw_and_catch();
  const Counts plain = counters.measure([] { throw_and_catch(), nops<1>(); });
  const Counts longer = counters.measure([] { throw_and_catch(), nops<11>(); });
  show_status("caught", plain);
  expect(plain.at(0).value() > 1000, "the unwinder is counted");
  expect(longer.at(0).value() == plain.at(0).value().value_or(0) + 10, "it is counted exactly");
  try {
    counters.measure(throw_one);
  } catch (int) {
    expect_released();
    show("afterwards", ten_nops(counters));
  }
}

std::jmp_buf landing;

[[gnu::noinline]] void jump() { std::longjmp(landing, 1); }

[[gnu::noinline]] void jump_and_land() {
  if (setjmp(landing) == 0) jump();
}

void long_jumps() {
  static Counters counters = open_soft();
  jump_and_land();
  const Counts plain = counters.measure([] { jump_and_land(), nops<1>(); });
  const Counts longer = counters.measure([] { jump_and_land(), nops<11>(); });
  show_status("landed", plain);
  expect(longer.at(0).value() == plain.at(0).value().value_or(0) + 10, "it is counted exactly");

  if (setjmp(landing) == 0) counters.measure(jump);
  show("afterwards", ten_nops(counters));
  expect_released();
  if (setjmp(landing) == 0) counters.measure(jump);
  show_status("stopped", counters.stop());
  expect_released();
  if (setjmp(landing) == 0) counters.measure(jump);
  counters = open_soft();
}

void forks() {
  Counters counters = open_soft();
  long child = 0;
  counters.start();
  asm volatile("mov $57, %%eax; syscall" : "=a"(child) : : "rcx", "r11", "memory");
  asm volatile("mov %%rax, %0" : "=m"(child) : "a"(child));
  const Counts counts = counters.stop();
  if (child == 0) {
    show("child", counts);
    Counters own = open_soft();
    own.start();
    counters = Counters{std::move(own)};  // The parent's must not take the child's hold with it.
    show_status("child", counters.stop());
    show("child", ten_nops(counters));
    return;
  }
  int status = -1;
  wait(&status);
  expect(status == 0, "the child ended well");
  show("parent", counts);
  show_status("system",
              counters.measure([] { expect(std::system("exit 3") == 3 << 8, "sh ran"); }));
}

void nested() {
  Counters outer = open_soft();
  Counters inner = open_soft();
  Counts inside;
  show_status("outer", outer.measure([&] { inside = ten_nops(inner); }));
  show("inner", inside);
  expect_released();

  outer.start();
  inner.start();
  const Counts first = outer.stop();
  const Counts second = inner.stop();
  show_status("overlapping", first);
  show_status("overlapping", second);
  expect_released();

  show_status("reused", outer.measure([&] { inside = ten_nops(outer); }));
  show("inner", inside);
  outer.start();
  outer.start();
  nops<3>();
  const Counts restarted = outer.stop();
  show("restarted", restarted);
  open_soft().start();
}

void thread_born() {
  Counters counters = open_soft();
  Counts own;
  show_status("parent", counters.measure([&] {
    std::thread{[&] { own = open_soft().measure([] { nops<10>(); }); }}.join();
  }));
  show("born", own);
  show("afterwards", ten_nops(counters));
}

/// 2,000,001 instructions.
[[gnu::always_inline]] inline void spin() {
  asm volatile("mov $1000000, %%ecx; 1: dec %%ecx; jnz 1b" : : : "ecx", "cc");
}

void threads_at_once() {
  std::atomic<int> right = 0;
  std::array<std::thread, 4> threads;
  for (std::thread& thread : threads) {
    thread = std::thread{[&] {
      Counters counters = open_soft();
      for (int round = 0; round < 50; ++round) {
        if (counters.measure([] { spin(); }).at(0).value() == 2'000'001) ++right;
      }
    }};
  }
  for (std::thread& thread : threads) thread.join();
  std::printf("right %d\n", right.load());
}

void thread_exits_inside() {
  std::optional<Counters> left_running;
  std::thread{[&] { left_running.emplace(open_soft()).start(); }}.join();
  std::thread{[] { open_soft().measure([] { pthread_exit(nullptr); }); }}.join();
  Counters counters = open_soft();
  show_status("destroying", counters.measure([&] { left_running.reset(); }));
  show("afterwards", ten_nops(counters));
}

void first_thread_ends() {
  std::thread{[first = pthread_self()] {
    pthread_join(first, nullptr);
    usleep(30'000);  // It lets go of its memory just after it wakes us.
    Counters counters = open_soft();
    timespec now{};
    show_status("clock", counters.measure([&] { clock_gettime(CLOCK_MONOTONIC, &now); }));
    show("loop", counters.measure([] { spin(); }));
    static volatile std::sig_atomic_t handled = 0;
    std::signal(SIGUSR1, [](int) { handled = handled + 1; });
    show_status("signal", counters.measure([] { std::raise(SIGUSR1); }));
    std::raise(SIGUSR1);
    std::printf("handled %d\n", handled);
    expect_released();
  }}.detach();
  pthread_exit(nullptr);
}

void handler_of_another_thread() {
  std::latch inside{1};
  std::thread installer{[&] {
    inside.wait();
    std::signal(SIGUSR1, [](int) { spin(); });
  }};
  const Counts counts = open_soft().measure([&] {
    inside.count_down();
    installer.join();
    std::raise(SIGUSR1);
  });
  show_status(counts.at(0).value() > 2'000'000 ? "with it" : "without it", counts);
}

void cancelled_inside() {
  struct Guard {
    const char* place;
    ~Guard() { std::printf("destroyed %s\n", place); }
  };
  std::latch inside{1};
  std::thread blocked{[&] {
    const Guard outer{"outside"};
    open_soft().measure([&] {
      const Guard inner{"inside"};
      inside.count_down();
      for (;;) pause();
    });
  }};
  inside.wait();
  usleep(30'000);
  pthread_cancel(blocked.native_handle());
  blocked.join();
}

void far_return() {
  asm volatile(
      "sub $128, %%rsp; mov %%cs, %%eax; push %%rax; lea 1f(%%rip), %%rax; push %%rax; lretq;"
      "1: add $128, %%rsp"
      :
      :
      : "rax", "cc", "memory");
}

void process_scope() {
  std::latch go{1};
  std::thread parked{[&] { go.wait(), spin(); }};
  Counters counters = open_soft("instructions", Scope::process);
  const Counts counts = counters.measure([&] {
    go.count_down();
    parked.join();
    std::thread{[] { spin(); }}.join();
  });
  if (!counts.at(0).value()) return show("process", counts);
  std::printf("millions %lu\n", counts.at(0).value().value_or(0) / 1'000'000);
  show_status("threads", counts);
  show("alone", ten_nops(counters));
  show_status("child", counters.measure([] { expect(std::system("true") == 0, "sh ran"); }));
  counters.start();
  std::thread{[&] { show_status("bare", counters.stop()); }}.join();
  std::thread{far_return}.join();
  show("after a lapse", ten_nops(counters));
}

void untranslatable() {
  Counters counters = open_soft();
  Counters inner = open_soft();
  show("lapsed", counters.measure(far_return));
  show("afterwards", ten_nops(counters));
  counters.start();
  far_return();
  inner.start();
  show_status("attached again", counters.stop());
  inner.stop();
  expect_released();

  configure_regions("instructions", {.engine = Engine::soft}).value();
  {
    const Region lapsed{"lapsed"};
    far_return();
    const Region later{"later"};
    nops<10>();
  }
  for (const RegionCounts& region : regions()) show_status(region.name.c_str(), region.inclusive);
}

#define EACH_VECTOR(instruction) \
  ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n" instruction "\n.endr"

/// Nothing between the loads and the stores is a call, so the compiler leaves the registers alone.
template <bool Wide>
[[gnu::noinline]] void carry_vectors(Counters& counters) {
  std::array<unsigned char, 512> before{};
  std::array<unsigned char, 512> after{};
  std::iota(before.begin(), before.end(), 1);
  const perftally_edge* edge = counters.before_start_edge();
  if (Wide) {
    asm volatile(EACH_VECTOR("vmovdqu 32*\\n(%0), %%ymm\\n") : : "r"(&before) : "memory");
  } else {
    asm volatile(EACH_VECTOR("movdqu 16*\\n(%0), %%xmm\\n") : : "r"(&before) : "memory");
  }
  PERFTALLY_START_EDGE(edge);
  PERFTALLY_STOP_EDGE();
  if (Wide) {
    asm volatile(EACH_VECTOR("vmovdqu %%ymm\\n, 32*\\n(%0)") : : "r"(&after) : "memory");
  } else {
    asm volatile(EACH_VECTOR("movdqu %%xmm\\n, 16*\\n(%0)") : : "r"(&after) : "memory");
  }
  show_status("vectors", counters.after_stop_edge());
  expect(std::memcmp(&before, &after, Wide ? 512 : 256) == 0, "the registers were kept");
}

void vectors() {
  constexpr unsigned round_toward_zero = 0x6000;
  const unsigned control = __builtin_ia32_stmxcsr() | round_toward_zero;
  __builtin_ia32_ldmxcsr(control);
  Counters counters = open_soft();
  (__builtin_cpu_supports("avx") ? carry_vectors<true> : carry_vectors<false>)(counters);
  expect((__builtin_ia32_stmxcsr() ^ control) < 0x40, "the rounding mode was kept");
}

[[gnu::noinline]] void nest_regions() {
  const Region outer{"outer"};
  nops<1>();
  { const Region empty{"empty"}; }
  const Region inner{"inner"};
  nops<100>();
}

/// With the default events and engine.
void plain_regions() {
  nest_regions();
  std::thread{nest_regions}.join();
}

void named_regions() {
  configure_regions("instructions,stores", {.engine = Engine::soft}).value();
  plain_regions();
  expect_released();
  for (const RegionCounts& region : regions()) {
    show(region.name.c_str(), region.inclusive);
    show(region.name.c_str(), region.exclusive);
  }
}

void troubled_regions() {
  configure_regions("instructions", {.engine = Engine::soft}).value();
  try {
    const Region region{"thrown"};
    throw_one();
  } catch (int) {
    expect_released();
  }
  {
    const Region region{"parent"};
    std::thread{[] { keep(static_cast<void*>(new Region{"never left"})); }}.join();
  }
  pid_t child = 0;
  {
    const Region region{"forked"};
    child = fork();
  }
  if (child == 0) {
    nest_regions();
    show("child", regions().at(0).inclusive);
    return;
  }
  wait(nullptr);
  for (const RegionCounts& region : regions()) show_status(region.name.c_str(), region.inclusive);
}

struct Scenario {
  std::string_view name;
  void (*run)();
};

#define SCENARIO(name) \
  Scenario { #name, name }

constexpr std::array scenarios{SCENARIO(exact),
                               SCENARIO(automatic),
                               SCENARIO(beside_the_kernel),
                               SCENARIO(plugins),
                               SCENARIO(generated_code),
                               SCENARIO(earlier_handler),
                               SCENARIO(from_a_handler),
                               SCENARIO(exceptions),
                               SCENARIO(long_jumps),
                               SCENARIO(forks),
                               SCENARIO(nested),
                               SCENARIO(thread_born),
                               SCENARIO(threads_at_once),
                               SCENARIO(thread_exits_inside),
                               SCENARIO(first_thread_ends),
                               SCENARIO(handler_of_another_thread),
                               SCENARIO(cancelled_inside),
                               SCENARIO(process_scope),
                               SCENARIO(untranslatable),
                               SCENARIO(vectors),
                               SCENARIO(plain_regions),
                               SCENARIO(named_regions),
                               SCENARIO(troubled_regions),
                               SCENARIO(plugins_of_another_thread)};

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  const auto* scenario = std::ranges::find(scenarios, argc == 2 ? argv[1] : "", &Scenario::name);
  if (scenario == scenarios.end()) return 2;
  scenario->run();
  expect_released();
}
