// What must still hold once regions have come so often that libc is hooked, the thread is parked
// between regions, and reads use running totals.

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <perftally/perftally.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <ctime>
#include <fstream>
#include <limits>
#include <random>
#include <thread>

#include "scenario.hpp"
#include "src/engines/soft/region/pause.hpp"

// Ten nops and a return, alone in their page.
extern "C" void patched_function(void*);
asm(".pushsection .text; .p2align 12; patched_function: .fill 10, 1, 0x90; ret; .p2align 12;"
    ".popsection");

namespace perftally::testing {
namespace {

constexpr const char* all_events =
    "instructions,branches,conditional-branches,loads,stores,atomics";
constexpr std::size_t page = 4096;
auto* const patched_code = reinterpret_cast<char*>(patched_function);

Counters open_for_functions(const char* events = "instructions") {
  return Counters::open(events, {.engine = Engine::soft}, nullptr).value();
}

/// Also makes `body` a hot trace, and leaves no time for an audit at the next region.
void make_frequent(Counters& counters, void (*body)(void*) = patched_function) {
  for (int region = 0; region < 3000; ++region) counters.measure(body, nullptr);
}

/// Gives patched_function() that many nops. `protect` is like mprotect.
template <class Protect>
void patch(std::size_t length, Protect protect) {
  protect(patched_code, page, PROT_READ | PROT_WRITE | PROT_EXEC);
  std::memset(patched_code, 0x90, length);
  patched_code[length] = '\xc3';
  protect(patched_code, page, PROT_READ | PROT_EXEC);
}

long protect_by_syscall(void* start, std::size_t size, int protection) {
  return syscall(SYS_mprotect, start, size, protection);
}

/// Makes a system call. It is generated code, unless a scenario has taken it from a library.
void* raw_call;

template <class First, class Second, class Third>
void call_without_libc(long number, First first, Second second, Third third) {
  // mov rax, rdi; mov rdi, rsi; mov rsi, rdx; mov rdx, rcx; mov r10d, 8; syscall; ret
  constexpr char code[] =
      "\x48\x89\xf8\x48\x89\xf7\x48\x89\xd6\x48\x89\xca\x41\xba\x08\0\0\0\x0f\x05\xc3";
  if (raw_call == nullptr) {
    raw_call =
        mmap(nullptr, page, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    std::memcpy(raw_call, code, sizeof code);
  }
  reinterpret_cast<long (*)(long, First, Second, Third)>(raw_call)(number, first, second, third);
}

void protect_without_libc(void* start, std::size_t size, int protection) {
  call_without_libc(SYS_mprotect, start, size, protection);
}

void write_memory(const char* address, char byte) {
  const int file = open("/proc/self/mem", O_RDWR);
  expect(pwrite(file, &byte, 1, reinterpret_cast<off_t>(address)) == 1, "it wrote");
  close(file);
}

void show_patched(Counters& counters) {
  show("patched", counters.measure(patched_function, nullptr));
}

SCENARIO(patched_between_frequent_regions) {
  Counters counters = open_for_functions();
  make_frequent(counters);
  patch(20, mprotect);
  show_patched(counters);
  make_frequent(counters);
  patch(5, protect_by_syscall);
  show_patched(counters);
  make_frequent(counters);
  counters.measure([] { patch(7, mprotect); });
  show_patched(counters);
}

SCENARIO(patched_without_libc) {
  Counters counters = open_for_functions();
  show_patched(counters);
  patch(20, protect_without_libc);
  show_patched(counters);
  write_memory(patched_code + 3, '\xc3');
  show_patched(counters);
  protect_without_libc(patched_code, page, PROT_READ | PROT_WRITE | PROT_EXEC);
  counters.measure([] { patched_function(nullptr), patched_code[1] = '\xc3'; });
  show_patched(counters);
}

/// The first change is found by an audit that is due. After it all code has checks.
SCENARIO(patched_without_libc_between_frequent_regions) {
  Counters counters = open_for_functions();
  make_frequent(counters);
  patch(20, protect_without_libc);
  usleep(200'000);
  show_patched(counters);
  make_frequent(counters);
  patch(5, protect_without_libc);
  show_patched(counters);
}

/// No audit is due between the patch and the region.
SCENARIO(patched_by_a_library_without_libc) {
  Counters counters = open_for_functions();
  make_frequent(counters);
  raw_call = dlsym(dlopen("libsoft_raw_plugin.so", RTLD_NOW), "raw_call");
  make_frequent(counters);
  show_patched(counters);
  patch(20, protect_without_libc);
  show_patched(counters);
}

SCENARIO(plugins_between_frequent_regions) {
  Counters counters = open_for_functions();
  void* first_address = nullptr;
  make_frequent(counters);
  for (const char* name : {"libsoft_plugin_10.so", "libsoft_plugin_20.so"}) {
    void* plugin = dlopen(name, RTLD_NOW);
    void* work = dlsym(plugin, "work");
    if (first_address == nullptr) first_address = work;
    expect(work == first_address, "the address was used again");
    show("plugin", counters.measure(reinterpret_cast<void (*)(void*)>(work), nullptr));
    make_frequent(counters, reinterpret_cast<void (*)(void*)>(work));
    dlclose(plugin);
  }
}

SCENARIO(patched_through_proc_between_frequent_regions) {
  Counters counters = open_for_functions();
  make_frequent(counters);
  write_memory(patched_code + 3, '\xc3');
  show_patched(counters);
}

/// glibc opens the file in another way for a stream that is no cancellation point.
SCENARIO(patched_through_a_stream) {
  Counters counters = open_for_functions();
  make_frequent(counters);
  const int file = fileno(std::fopen("/proc/self/mem", "r+c"));
  expect(pwrite(file, "\xc3", 1, reinterpret_cast<off_t>(patched_code + 3)) == 1, "it wrote");
  show_patched(counters);
}

/// The library is a copy, in the working directory.
void overwrite_library(bool opens_first) {
  constexpr const char* path = "./copy.so";
  Counters counters = open_for_functions();
  make_frequent(counters);
  int file = opens_first ? open(path, O_RDWR) : -1;
  auto* const work = static_cast<char*>(dlsym(dlopen(path, RTLD_NOW), "work"));
  Dl_info library{};
  dladdr(work, &library);
  const auto body = reinterpret_cast<void (*)(void*)>(work);
  make_frequent(counters, body);
  if (!opens_first) file = open(path, O_RDWR);
  const off_t nop = static_cast<char*>(std::memchr(work, 0x90, 16)) - work;
  expect(pwrite(file, "\xc3", 1, work + nop + 4 - static_cast<char*>(library.dli_fbase)) == 1,
         "it wrote");
  show("overwritten", counters.measure(body, nullptr));
}

SCENARIO(library_overwritten) { overwrite_library(false); }
SCENARIO(library_opened_and_overwritten) { overwrite_library(true); }

/// The two threads take turns without a system call, inside one region.
SCENARIO(patched_by_a_native_thread) {
  constexpr std::size_t rounds = 12;
  std::atomic<std::size_t> turn = 0;
  const auto wait_for = [&](std::size_t wanted) {
    while (turn != wanted) continue;
  };
  std::thread patcher{[&] {
    for (std::size_t round = 0; round < rounds; ++round) {
      wait_for(2 * round + 1);
      patch(round, mprotect);
      ++turn;
    }
  }};
  Counters inner = open_for_functions();
  std::size_t right = 0;
  open_soft().measure([&] {
    for (std::size_t round = 0; round < rounds; ++round) {
      for (int call = 0; call < 2000; ++call) patched_function(nullptr);
      ++turn;
      wait_for(2 * round + 2);
      if (inner.measure(patched_function, nullptr).at(0).value() == round) ++right;
    }
  });
  patcher.join();
  std::printf("right %zu\n", right);
}

/// Of every four rounds, one takes the rare way. Each round has 5 instructions, 2 branches and a
/// load, and the rare way adds 3 instructions, a branch, 2 loads, 2 stores and an atomic.
void uneven_loop(void* rounds) {
  asm volatile(R"(
    1: mov -8(%%rsp), %%rax
       test $3, %0
       jz 3f
    2: dec %0
       jnz 1b
       jmp 4f
    3: lock incl -16(%%rsp)
       incl -24(%%rsp)
       jmp 2b
    4:)"
               : "+r"(rounds)
               :
               : "rax", "cc", "memory");
}

bool counts_uneven_loop(Counters& counters, std::uint64_t quarter) {
  const Counts counts = counters.measure(uneven_loop, reinterpret_cast<void*>(4 * quarter));
  const std::uint64_t expected[] = {23 * quarter + 1, 9 * quarter + 1, 8 * quarter,
                                    6 * quarter,      2 * quarter,     quarter};
  for (std::size_t event = 0; event < counts.size(); ++event) {
    if (counts.at(event).value() != expected[event]) return false;
  }
  return true;
}

/// The second set of counters wants events that have no running totals yet.
SCENARIO(running_totals) {
  for (const char* events : {"instructions", all_events}) {
    Counters counters = open_for_functions(events);
    int wrong = 0;
    for (int region = 0; region < 5000; ++region)
      wrong += counts_uneven_loop(counters, 1 + region % 50) ? 0 : 1;
    std::printf("wrong %d\n", wrong);
  }
}

/// Indirect calls, jump tables and unpredictable branches, for hot traces with many side exits.
void varied_work(void* /*unused*/) {
  static std::array<double, 3000> numbers;
  std::minstd_rand random{1};  // NOLINT(cert-msc*): the work must be the same each time.
  for (double& number : numbers) {
    std::array<char, 64> text{};
    std::snprintf(text.data(), text.size(), "%lu.%03lue%lu", random(), random() % 999,
                  random() % 9);
    number = std::strtod(text.data(), nullptr);
  }
  std::sort(numbers.begin(), numbers.end());
}

SCENARIO(running_totals_agree_with_counters) {
  Counters counters = open_for_functions(all_events);
  varied_work(nullptr);
  const Counts added_up = counters.measure(varied_work, nullptr);
  make_frequent(counters);
  for (int round = 0; round < 5; ++round) {
    const Counts running = counters.measure(varied_work, nullptr);
    for (std::size_t event = 0; event < running.size(); ++event)
      expect(running.at(event).value() == added_up.at(event).value(), "the counts are equal");
  }
  expect(added_up.at(0).value() > 1'000'000, "the work was counted");
}

volatile std::sig_atomic_t signals_handled = 0;

/// A region that a signal interrupts must count exactly a whole number of handlers more.
SCENARIO(running_totals_with_signals) {
  Counters counters = open_for_functions("instructions,loads");
  std::signal(SIGALRM, [](int) {
    nops<1000>();
    signals_handled = signals_handled + 1;
  });
  const auto send = [] { kill(getpid(), SIGALRM); };
  Counters plain = open_soft("instructions,loads");
  plain.measure(send);
  const Counts with_handler = plain.measure(send);
  const auto handler = std::signal(SIGALRM, SIG_IGN);
  const Counts without = plain.measure(send);
  std::signal(SIGALRM, handler);
  const auto of_handler = [&](std::size_t event) {
    return with_handler.at(event).value().value_or(0) - without.at(event).value().value_or(0);
  };

  constexpr itimerval often{.it_interval{.tv_usec = 150}, .it_value{.tv_usec = 150}};
  setitimer(ITIMER_REAL, &often, nullptr);
  int wrong = 0;
  for (std::uint64_t quarter = 1; signals_handled < 3000; quarter = quarter % 40 + 1) {
    const Counts counts = counters.measure(uneven_loop, reinterpret_cast<void*>(4 * quarter));
    const std::uint64_t extra = counts.at(0).value().value_or(0) - (23 * quarter + 1);
    const std::uint64_t loads = 6 * quarter + extra / of_handler(0) * of_handler(1);
    if (extra % of_handler(0) != 0 || counts.at(1).value() != loads) ++wrong;
  }
  std::signal(SIGALRM, SIG_IGN);
  std::printf("wrong %d\n", wrong);
}

/// Named regions pause the thread at each edge. Two kinds of signal arrive meanwhile, and another
/// thread flushes the code cache by asking for more running totals.
SCENARIO(frequent_pauses) {
  configure_regions("instructions", {.engine = Engine::soft}).value();
  const auto handler = [](int) { signals_handled = signals_handled + 1; };
  std::signal(SIGALRM, handler);
  std::signal(SIGUSR1, handler);
  constexpr itimerval often{.it_interval{.tv_usec = 100}, .it_value{.tv_usec = 100}};
  std::atomic<bool> done = false;
  std::thread other{[&done, counted = pthread_self()] {
    sigset_t all{};
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    for (const char* event : {"branches", "loads", "stores", "atomics"}) {
      Counters counters = open_for_functions(event);
      for (int round = 0; round < 500; ++round) {
        pthread_kill(counted, SIGUSR1);
        for (int region = 0; region < 20; ++region) counters.measure(patched_function, nullptr);
      }
    }
    done = true;
  }};
  setitimer(ITIMER_REAL, &often, nullptr);
  while (!done || signals_handled < 3000) const Region region{"signalled"};
  other.join();
  std::signal(SIGALRM, SIG_IGN);
  sigset_t mask{};
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  expect(sigisemptyset(&mask) != 0, "no signal stays blocked");

  for (int call = 0; call < 10'000; ++call) {
    const Region outer{"outer"};
    nops<3>();
    const Region inner{"inner"};
    nops<10>();
  }
  for (const RegionCounts& region : regions()) {
    if (region.name == "inner") show("inner", region.inclusive);
  }
}

/// Each round does 100,000 instructions in a pause.
SCENARIO(work_in_frequent_pauses) {
  Counters counters = open_for_functions();
  make_frequent(counters);
  const auto work = [](void* /*unused*/) {
    const soft::Pause pause;
    asm volatile("mov $50000, %%ecx; 1: dec %%ecx; jnz 1b" : : : "ecx", "cc");
  };
  std::uint64_t most = 0;
  for (int round = 0; round < 500; ++round)
    most = std::max(most, counters.measure(work, nullptr).at(0).value().value_or(~0UL));
  expect(most < 50, "paused work is not counted");
}

void raise_signal(void* number) { std::raise(*static_cast<int*>(number)); }

SCENARIO(handlers_between_frequent_regions) {
  Counters counters = open_for_functions();
  int signal = SIGUSR1;
  const auto count_raise = [&] {
    return counters.measure(raise_signal, &signal).at(0).value().value_or(0);
  };
  std::signal(signal, SIG_IGN);
  raise_signal(&signal);
  const std::uint64_t ignored = count_raise();
  make_frequent(counters);
  std::signal(signal, [](int) { nops<100>(); });
  std::printf("handled %lu\n", count_raise() - ignored);

  struct {
    void (*handler)(int);
    long rest[3];
  } action{};
  make_frequent(counters);
  syscall(SYS_rt_sigaction, signal, nullptr, &action, sizeof(long));
  action.handler = [](int) { nops<200>(); };
  syscall(SYS_rt_sigaction, signal, &action, nullptr, sizeof(long));
  std::printf("handled %lu\n", count_raise() - ignored);
  make_frequent(counters);
  action.handler = [](int) { nops<300>(); };
  call_without_libc(SYS_rt_sigaction, signal, &action, 0L);
  std::printf("handled %lu\n", count_raise() - ignored);
}

/// While a handler on the alternate stack has regions, a second signal must not overwrite its
/// frame.
SCENARIO(frequent_regions_on_the_alternate_stack) {
  static Counters counters = open_for_functions();
  static std::array<char, 1 << 18> memory;
  static int right = 0;
  make_frequent(counters);
  const stack_t stack{.ss_sp = memory.data(), .ss_size = memory.size()};
  sigaltstack(&stack, nullptr);
  struct sigaction action {};
  action.sa_flags = SA_ONSTACK;
  action.sa_handler = [](int) { signals_handled = signals_handled + 1; };
  sigaction(SIGALRM, &action, nullptr);
  action.sa_handler = [](int) {
    constexpr itimerval often{.it_interval{.tv_usec = 50}, .it_value{.tv_usec = 50}};
    setitimer(ITIMER_REAL, &often, nullptr);
    while (signals_handled < 1000) right += counts_uneven_loop(counters, 1) ? 1 : 0;
    std::signal(SIGALRM, SIG_IGN);
  };
  sigaction(SIGUSR1, &action, nullptr);
  std::raise(SIGUSR1);
  expect(right != 0, "some regions had no signal");
}

/// The compare overwrites the flags, so an increment may go before it unless it can fault.
void load_with_carry(void* address) {
  asm volatile("stc; jmp 1f; 1: cmpb $0, (%0)" : : "r"(address) : "cc");
}

/// A handler that is installed natively must see the flags of the faulting instruction.
SCENARIO(fault_handler_between_frequent_regions) {
  static char* const memory =
      static_cast<char*>(mmap(nullptr, page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  Counters counters = open_for_functions();
  for (int region = 0; region < 3000; ++region) counters.measure(load_with_carry, memory);
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t*, void* context) {
    const greg_t flags = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_EFL];
    signals_handled = static_cast<int>(flags & 1);
    mprotect(memory, page, PROT_READ);
  };
  sigaction(SIGSEGV, &action, nullptr);
  mprotect(memory, page, PROT_NONE);
  counters.measure(load_with_carry, memory);
  std::printf("carry %d\n", signals_handled);
}

/// Reads that take no lock must still notice a second thread.
SCENARIO(hand_off_after_frequent_regions) {
  Counters counters = open_for_functions();
  make_frequent(counters);
  std::thread{[] {}}.join();
  show_status("yields", counters.measure([] { sched_yield(); }));
  make_frequent(counters);
  show_status("spins", counters.measure([] { __builtin_ia32_pause(); }));
  show_patched(counters);
}

/// The hooks must not show in any count.
SCENARIO(hooked_calls_count_the_same) {
  Counters counters = open_for_functions(all_events);
  const auto calls = [](void* /*unused*/) {
    munmap(mmap(nullptr, page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), page);
    closedir(opendir("/"));
    expect(syscall(SYS_getpid) == getpid(), "syscall() works");
  };
  calls(nullptr);
  const Counts before = counters.measure(calls, nullptr);
  make_frequent(counters, calls);
  calls(nullptr);
  const Counts after = counters.measure(calls, nullptr);
  for (std::size_t event = 0; event < before.size(); ++event)
    expect(before.at(event).value() == after.at(event).value(), "the counts are equal");
}

/// The second copy of the library is in the working directory.
SCENARIO(two_libraries) {
  const auto calls = [](void* /*unused*/) { syscall(SYS_munmap, nullptr, 0); };
  Counters counters = open_for_functions();
  calls(nullptr);
  make_frequent(counters);
  void* copy = dlopen("./second.so", RTLD_NOW | RTLD_DEEPBIND);
  const auto find = [copy]<class Function>(Function* /*type*/, const char* name) {
    return reinterpret_cast<Function*>(dlsym(copy, name));
  };
  const perftally_options options{.size = sizeof options, .engine = PERFTALLY_ENGINE_SOFT};
  auto* second = find(perftally_open, "perftally_open")("instructions", &options, nullptr);
  find(perftally_measure, "perftally_measure")(second, calls, nullptr);
  perftally_count count{.size = sizeof count};
  find(perftally_get, "perftally_get")(second, 0, &count);
  expect(count.value == counters.measure(calls, nullptr).at(0).value(), "both count the same");
}

/// Parked Threads for all of these would not fit in the limit.
SCENARIO(idle_threads_under_a_memory_limit) {
  constexpr rlimit limit{1 << 30, 1 << 30};
  setrlimit(RLIMIT_AS, &limit);
  mallopt(M_ARENA_MAX, 1);
  pthread_attr_t small{};
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 18);
  static std::atomic<int> done = 0;
  static std::atomic<int> right = 0;
  const auto count_and_idle = [](void* /*unused*/) -> void* {
    {
      Counters counters = open_soft();
      right += ten_nops(counters).at(0).value() == 10U ? 1 : 0;
    }
    for (++done;;) pause();
  };
  pthread_t thread{};
  for (int started = 0;
       started < 80 && pthread_create(&thread, &small, count_and_idle, nullptr) == 0;) {
    for (++started; done != started;) usleep(100);
  }
  std::printf("right %d\n", right.load());
}

/// The least CPU time of some batches of empty regions.
std::clock_t time_of_regions(Counters& counters) {
  std::clock_t least = std::numeric_limits<std::clock_t>::max();
  for (int batch = 0; batch < 10; ++batch) {
    const std::clock_t start = std::clock();
    make_frequent(counters);
    least = std::min(least, std::clock() - start);
  }
  return least;
}

/// Adding up the counters of so many blocks would make a region over ten times as slow.
SCENARIO(cost_in_a_large_program) {
  Counters counters = open_for_functions();
  const std::clock_t before = time_of_regions(counters);
  counters.measure([] { asm volatile(".rept 100000; test %rsp, %rsp; jz 1f; 1:; .endr"); });
  expect(time_of_regions(counters) < 3 * before, "regions cost about the same");
}

int mapping_count() {
  std::ifstream maps{"/proc/self/maps"};
  int count = 0;
  for (std::string line; std::getline(maps, line);) ++count;
  return count;
}

SCENARIO(parked_threads) {
  Counters counters = open_for_functions();
  make_frequent(counters);
  std::fflush(stdout);
  if (fork() == 0) {
    patch(4, mprotect);
    std::thread{[] { open_soft().measure([] {}); }}.join();
    Counters own = open_for_functions();
    return show_patched(own);
  }
  wait(nullptr);
  show_patched(counters);
  const int before = mapping_count();
  for (int thread = 0; thread < 50; ++thread)
    std::thread{[] { open_soft().measure([] {}); }}.join();
  expect(mapping_count() < before + 50, "the memory of ended threads is used again");
}

}  // namespace
}  // namespace perftally::testing
