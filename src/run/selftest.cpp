#include "run/selftest.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <perftally/counters.hpp>

#include "base/text.hpp"
#include "counting/prepare.hpp"
#include "os/mapping.hpp"

namespace perftally::run {
namespace {

constexpr std::uint64_t rounds = 100'000;

/// 2 x rounds + 2 instructions, of which `rounds` are branches.
[[gnu::always_inline]] inline void known_loop() {
#ifdef __x86_64__
  asm volatile("nop; mov %0, %%ecx; 1: dec %%ecx; jnz 1b" : : "i"(rounds) : "ecx", "cc");
#else
  asm volatile("mov w9, %0; movk w9, %1, lsl 16; 1: subs w9, w9, 1; b.ne 1b"
               :
               : "i"(rounds & 0xffff), "i"(rounds >> 16)
               : "x9", "cc");
#endif
}

/// Which engines a test is for.
enum class For { any, perf, soft };

struct KnownAnswer {
  std::string name;
  std::string event;
  std::uint64_t expected = 0;
  Counts (*run)(Counters&) = nullptr;
  For engines = For::any;
  /// Real PMUs count an instruction and a branch more for each interrupt.
  std::uint64_t tolerance = 0;
  Reads reads = Reads::user_space;
};

Counts touch_1000_pages(Counters& counters) {
  const auto page = static_cast<std::size_t>(getpagesize());
  const auto memory = os::Mapping::anonymous(1000 * page);
  const std::span<std::byte> bytes = memory ? memory->bytes() : std::span<std::byte>{};
  madvise(bytes.data(), bytes.size(), MADV_NOHUGEPAGE);
  return counters.measure([&] {
    for (std::size_t at = 0; at < bytes.size(); at += page) keep(bytes[at] = std::byte{1});
  });
}

volatile std::uint64_t watched = 0;

Counts store_1000_times(Counters& counters) {
  return counters.measure([] {
    for (std::uint64_t i = 0; i < 1000; ++i) watched = i;
  });
}

Counts do_nothing(Counters& counters) {
  counters.start();
  return counters.stop();
}

Counts run_1000_nops(Counters& counters) {
  return counters.measure([] { asm volatile(".rept 1000; nop; .endr"); });
}

Counts run_known_loop(Counters& counters) {
  return counters.measure([] { known_loop(); });
}

Counts add_1000_times_atomically(Counters& counters) {
  return counters.measure([] {
#ifdef __x86_64__
    asm volatile(".rept 1000; lock incq %0; .endr" : "+m"(watched) : : "cc");
#endif
  });
}

Finding judge(const KnownAnswer& test, Engine engine) {
  auto counters = Counters::open(test.event, {.engine = engine, .reads = test.reads});
  if (!counters) return Finding::from_reason(test.name, Verdict::no, counters.error().message());

  // Noise only ever adds, so the least of a few runs is the one to judge. Soft has no noise.
  const bool soft = engine == Engine::soft;
  const std::uint64_t most = test.expected + (soft ? 0 : test.tolerance);
  std::optional<std::uint64_t> judged;
  std::string reason;
  for (int attempt = 0; attempt < 9; ++attempt) {
    const Count count = test.run(*counters).at(0);
    if (const auto value = count.value();
        value && (!judged || (soft ? *value != test.expected : *value < *judged)))
      judged = value;
    reason = count.reason();
  }
  if (!judged) return Finding::from_reason(test.name, soft ? Verdict::no : Verdict::skip, reason);
  const std::string read =
      fmt::format("{}read {}", soft ? "the soft engine " : "", group_digits(*judged));
  if (*judged >= test.expected && *judged <= most) return {test.name, Verdict::ok, read};
  return {test.name, Verdict::no, fmt::format("{}, not {}", read, group_digits(test.expected)),
          fmt::format("do not rely on this event here{}",
                      soft ? "" : "; a hypervisor may be filtering it")};
}

/// The engine that would count instructions.
Engine engine_for_instructions(Engine wanted, const events::Machine& machine) {
  const auto plan = counting::plan_events("instructions:u", machine);
  if (!plan) return wanted;
  const auto chosen = counting::choose_engine(wanted, *plan, machine, os::Kernel::host());
  return chosen ? *chosen : wanted;
}

}  // namespace

Findings run_selftest(Engine engine) {
  const std::string breakpoint =
      fmt::format("mem:{:#x}/8:w:u", reinterpret_cast<std::uintptr_t>(&watched));
  const KnownAnswer tests[] = {
      {"empty region: page faults", "page-faults:u", 0, do_nothing, For::perf},
      {"1,000 fresh pages", "page-faults:u", 1000, touch_1000_pages, For::perf},
      {"1,000 watched stores", breakpoint, 1000, store_1000_times, For::perf},
      {"empty region: instructions", "instructions:u", 0, do_nothing},
      {"1,000 nops", "instructions:u", 1000, run_1000_nops},
      {"1,000 nops, by read(2)", "instructions:u", 1000, run_1000_nops, For::perf, 0,
       Reads::system_call},
      {"a loop's instructions", "instructions:u", 2 * rounds + 2, run_known_loop, For::any, 2},
      {"a loop's branches", "branches:u", rounds, run_known_loop, For::any, 2},
      {"a loop's conditional branches", "conditional-branches:u", rounds, run_known_loop,
       For::soft},
      {"1,000 locked adds: loads", "loads:u", 1000, add_1000_times_atomically, For::soft},
      {"1,000 locked adds: stores", "stores:u", 1000, add_1000_times_atomically, For::soft},
      {"1,000 locked adds: atomics", "atomics:u", 1000, add_1000_times_atomically, For::soft},
  };
  const events::Machine machine = events::Machine::host();
  const Engine chosen = engine_for_instructions(engine, machine);
  Findings findings{.machine = MachineReport::of_host(machine)};
  for (const KnownAnswer& test : tests) {
    if (test.engines == For::perf && engine == Engine::soft) continue;
    if (test.engines == For::soft && chosen != Engine::soft) continue;
    findings.checks.push_back(judge(test, test.engines == For::perf ? Engine::perf : chosen));
  }
  return findings;
}

Finding try_translator(std::string name) {
  return judge({std::move(name), "instructions:u", 2 * rounds + 2, run_known_loop}, Engine::soft);
}

}  // namespace perftally::run
