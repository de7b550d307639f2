#include "commands/selftest/selftest.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <perftally/counters.hpp>

#include "base/text.hpp"
#include "engines/assign/survey.hpp"
#include "engines/perf_event/self_check.hpp"
#include "metrics/selection.hpp"
#include "os/mapping.hpp"

namespace perftally::tool {
namespace {

constexpr std::uint64_t long_loop = 100'000;
/// The direct engine is for regions so short that most meet no interrupt.
constexpr std::uint64_t short_loop = 500;

/// 2 x Rounds + 2 instructions, of which Rounds are branches.
template <std::uint64_t Rounds>
[[gnu::always_inline]] inline void known_loop() {
#ifdef __x86_64__
  asm volatile("nop; mov %0, %%ecx; 1: dec %%ecx; jnz 1b" : : "i"(Rounds) : "ecx", "cc");
#else
  asm volatile("mov w9, %0; movk w9, %1, lsl 16; 1: subs w9, w9, 1; b.ne 1b"
               :
               : "i"(Rounds & 0xffff), "i"(Rounds >> 16)
               : "x9", "cc");
#endif
}

/// Which engines a test is for.
enum class TestedEngine { any, perf, soft };

struct KnownAnswer {
  std::string name;
  std::string event;
  std::uint64_t expected = 0;
  Counts (*run)(Counters&) = nullptr;
  TestedEngine engines = TestedEngine::any;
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

template <std::uint64_t Rounds>
Counts run_known_loop(Counters& counters) {
  return counters.measure([] { known_loop<Rounds>(); });
}

Counts add_1000_times_atomically(Counters& counters) {
  return counters.measure([] {
#ifdef __x86_64__
    asm volatile(".rept 1000; lock incq %0; .endr" : "+m"(watched) : : "cc");
#endif
  });
}

/// Whether the perf engine has withdrawn `event` because the PMU miscounted a known loop.
bool fails_self_check(const std::string& event) {
  const events::Machine machine = events::Machine::host();
  const auto resolved = metrics::resolve({.events = event}, machine);
  return resolved &&
         std::ranges::any_of(resolved->events.front().encodings, [&](const auto& encoding) {
           return !perf_event::why_miscounted(encoding, os::Kernel::host(), machine).empty();
         });
}

Finding judge(const KnownAnswer& test, Engine engine) {
  auto counters = Counters::open(test.event, {.engine = engine, .reads = test.reads});
  if (!counters) return Finding::failure(test.name, counters.error());

  // Noise only adds to a count, so judge the smallest of several runs. The soft engine has no
  // noise, so there any wrong count fails the test.
  const bool soft = engine == Engine::soft;
  const std::uint64_t most = test.expected + (soft ? 0 : test.tolerance);
  std::optional<std::uint64_t> reading;
  std::string reason = "every attempt was disturbed; fix: choose an idle CPU with taskset";
  for (int attempt = 0; attempt < 9; ++attempt) {
    const Count count = test.run(*counters).at(0);
    if (engine == Engine::direct && count.flags().has(Flag::disturbed)) continue;
    if (const auto value = count.value();
        value && (!reading || (soft ? *value != test.expected : *value < *reading)))
      reading = value;
    reason = count.reason();
  }
  if (!reading) {
    const bool is_missing = !soft && engine != Engine::direct && !fails_self_check(test.event);
    return Finding::from_reason(test.name, is_missing ? CheckStatus::skip : CheckStatus::no,
                                reason);
  }
  const std::string read =
      fmt::format("{}read {}", soft ? "the soft engine " : "", group_digits(*reading));
  if (*reading >= test.expected && *reading <= most) return {test.name, CheckStatus::ok, read};
  return {test.name, CheckStatus::no, fmt::format("{}, not {}", read, group_digits(test.expected)),
          fmt::format("do not rely on this event here{}",
                      soft ? "" : "; a hypervisor may be filtering it")};
}

/// The engine that would count instructions.
Engine engine_for_instructions(Engine wanted, const events::Machine& machine) {
  const auto resolved = metrics::resolve({.events = "instructions:u"}, machine);
  if (!resolved) return wanted;
  const EngineDemand demand{.target = TargetKind::region, .engine = wanted};
  const auto assigned = assign(resolved->events, demand,
                               survey(resolved->events, demand, machine, os::Kernel::host()));
  return assigned ? assigned->engine() : wanted;
}

std::vector<Finding> try_direct_engine() {
  if (const auto counters = Counters::open("instructions:u", {.engine = Engine::direct}); !counters)
    return {Finding::failure("the direct engine", counters.error())};
  const KnownAnswer tests[] = {
      {"empty region: instructions", "instructions:u", 0, do_nothing},
      {"1,000 nops", "instructions:u", 1000, run_1000_nops},
      {"a loop's instructions", "instructions:u", 2 * short_loop + 2, run_known_loop<short_loop>},
      {"a loop's branches", "branches:u", short_loop, run_known_loop<short_loop>},
  };
  std::vector<Finding> checks;
  for (const KnownAnswer& test : tests) checks.push_back(judge(test, Engine::direct));
  std::ranges::move(try_direct_regions(), std::back_inserter(checks));
  std::ranges::move(try_direct_counters(), std::back_inserter(checks));
  return checks;
}

}  // namespace

Findings run_selftest(Engine engine) {
  const events::Machine machine = events::Machine::host();
  Findings findings{.machine = MachineSummary::of_host(machine)};
  if (engine == Engine::direct) {
    findings.checks = try_direct_engine();
    return findings;
  }
  const std::string breakpoint =
      fmt::format("mem:{:#x}/8:w:u", reinterpret_cast<std::uintptr_t>(&watched));
  const KnownAnswer tests[] = {
      {"empty region: page faults", "page-faults:u", 0, do_nothing, TestedEngine::perf},
      {"1,000 fresh pages", "page-faults:u", 1000, touch_1000_pages, TestedEngine::perf},
      {"1,000 watched stores", breakpoint, 1000, store_1000_times, TestedEngine::perf},
      {"empty region: instructions", "instructions:u", 0, do_nothing},
      {"1,000 nops", "instructions:u", 1000, run_1000_nops},
      {"1,000 nops, by read(2)", "instructions:u", 1000, run_1000_nops, TestedEngine::perf, 0,
       Reads::system_call},
      {"a loop's instructions", "instructions:u", 2 * long_loop + 2, run_known_loop<long_loop>,
       TestedEngine::any, 2},
      {"a loop's branches", "branches:u", long_loop, run_known_loop<long_loop>, TestedEngine::any,
       2},
      {"a loop's conditional branches", "conditional-branches:u", long_loop,
       run_known_loop<long_loop>, TestedEngine::soft},
      {"1,000 locked adds: loads", "loads:u", 1000, add_1000_times_atomically, TestedEngine::soft},
      {"1,000 locked adds: stores", "stores:u", 1000, add_1000_times_atomically,
       TestedEngine::soft},
      {"1,000 locked adds: atomics", "atomics:u", 1000, add_1000_times_atomically,
       TestedEngine::soft},
  };
  const Engine chosen = engine_for_instructions(engine, machine);
  for (const KnownAnswer& test : tests) {
    if (test.engines == TestedEngine::perf && engine == Engine::soft) continue;
    if (test.engines == TestedEngine::soft && chosen != Engine::soft) continue;
    findings.checks.push_back(
        judge(test, test.engines == TestedEngine::perf ? Engine::perf : chosen));
  }
  return findings;
}

Finding try_translator(std::string name) {
  return judge({std::move(name), "instructions:u", 2 * long_loop + 2, run_known_loop<long_loop>},
               Engine::soft);
}

}  // namespace perftally::tool
