#include "commands/selftest/selftest.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <perftally/counters.hpp>
#include <thread>

#include "base/text.hpp"
#include "engines/direct/access.hpp"
#include "engines/direct/pin.hpp"
#include "kmod/pmu/registers.h"

namespace perftally::tool {
namespace {

using direct::CounterSet;
using direct::PmuAccess;

constexpr int attempts = 9;
constexpr std::uint64_t nops = 100;
/// Between the two reads of around_nops() lie five more instructions, one rdpmc among them.
constexpr std::uint64_t known_answer = nops + 5;

/// A hypervisor that emulates rdpmc may not count it.
bool is_known_answer(std::uint64_t count) {
  return count == known_answer || count == known_answer - 1;
}

Error wrong(std::string cause) {
  return {Errc::io, std::move(cause), "do not rely on the direct engine here; use --engine perf"};
}

Finding finding_of(std::string name, const Result<std::string>& outcome) {
  if (outcome) return {std::move(name), CheckStatus::ok, *outcome};
  return Finding::failure(std::move(name), outcome.error());
}

/// Reads a counter with rdpmc before and after a run of nops.
std::pair<std::uint64_t, std::uint64_t> around_nops([[maybe_unused]] unsigned counter) {
  std::uint64_t words[4]{};
#ifdef __x86_64__
  asm volatile(
      "lfence; rdpmc; lfence; mov %%rax, %0; mov %%rdx, %1; .rept %c5; nop; .endr; "
      "lfence; rdpmc; lfence"
      : "=&r"(words[0]), "=&r"(words[1]), "=&a"(words[2]), "=&d"(words[3])
      : "c"(pmu_rdpmc_operand(counter)), "i"(nops)
      : "memory");
#endif
  return {words[1] << 32 | words[0], words[3] << 32 | words[2]};
}

std::vector<unsigned> members_of(CounterSet set) {
  std::vector<unsigned> counters;
  for (unsigned counter = 0; counter < PMU_COUNTERS; ++counter) {
    if ((set & PMU_BIT(counter)) != 0) counters.push_back(counter);
  }
  return counters;
}

std::string name_of(unsigned counter) {
  return counter < PMU_FIXED ? fmt::format("general counter {}", counter)
                             : fmt::format("fixed counter {}", counter - PMU_FIXED);
}

/// The other fixed counters count cycles or slots, for which there is no known answer.
bool can_count_instructions(unsigned counter) { return counter <= PMU_FIXED; }

/// Tests the counters of one CPU that nobody else is using. The calling thread is pinned there.
class CounterTests {
 public:
  CounterTests(PmuAccess& access, CounterSet busy)
      : access_(access), busy_(busy), free_(pmu_usable_counters(&access.layout()) & ~busy) {}

  Result<std::string> each_alone() {
    for (const unsigned counter : members_of(free_)) PERFTALLY_TRY(try_together(PMU_BIT(counter)));
    const std::size_t in_use = members_of(busy_).size();
    return fmt::format("{} counted{}", members_of(free_).size(),
                       in_use == 0 ? "" : fmt::format("; {} in use, and not tried", in_use));
  }

  Result<std::string> all_at_once() {
    PERFTALLY_TRY(try_together(free_));
    return fmt::format("{} counted", members_of(free_).size());
  }

  Result<std::string> across_a_wrap() {
    std::size_t wrapped = 0;
    for (const unsigned counter : members_of(free_)) {
      if (!can_count_instructions(counter)) continue;
      PERFTALLY_TRY(while_claimed(PMU_BIT(counter), [&] { return try_wrap(counter); }));
      ++wrapped;
    }
    return fmt::format("{} lost nothing", wrapped);
  }

  /// A snapshot of the PMU's registers, by address, without the bits that others' counting changes.
  [[nodiscard]] Result<std::map<std::uint32_t, std::uint64_t>> registers() const {
    const pmu_layout& layout = access_.layout();
    const pmu_globals globals = pmu_global_addresses(&layout);
    const bool full_width = (layout.traits & PMU_FULL_WIDTH_WRITES) != 0;
    std::map<std::uint32_t, std::uint64_t> bits{{globals.control, ~0ULL}, {globals.status, free_}};
    for (const unsigned counter : members_of(free_)) {
      bits[pmu_select_address(&layout, counter)] = ~0ULL;
      bits[pmu_count_address(&layout, counter)] =
          full_width || counter >= PMU_FIXED ? ~0ULL : 0xffff'ffff;  // Only 32 bits are writable.
    }
    bits.erase(0);
    for (auto& [address, kept] : bits) {
      const auto value = access_.read_register(address);
      PERFTALLY_TRY(value);
      kept &= *value;
    }
    return bits;
  }

 private:
  template <class Test>
  Result<void> while_claimed(CounterSet counters, const Test& test) {
    Result<void> outcome = claim(counters);
    if (outcome) outcome = test();
    const Result<void> released = access_.release(counters);
    return outcome ? released : outcome;
  }

  Result<void> claim(CounterSet counters) {
    constexpr std::uint64_t instructions = 0xc0;  // For Intel and AMD alike.
    std::vector<pmu_request> requests;
    for (const unsigned counter : members_of(counters)) {
      const std::uint64_t own_event = std::uint64_t{counter - PMU_FIXED + 1} << 8 | PMU_KERNEL;
      requests.push_back(
          {.config = (can_count_instructions(counter) ? instructions : own_event) | PMU_USER,
           .within = PMU_BIT(counter)});
    }
    PERFTALLY_TRY(access_.claim(requests));
    for (const pmu_request& request : requests) {
      if (request.counter >= 0) continue;
      Error error = access_.refusal(request);
      error.cause.insert(0, name_of(members_of(request.within).front()) + ": ");
      return error;
    }
    return {};
  }

  Result<void> try_together(CounterSet counters) {
    return while_claimed(counters, [&]() -> Result<void> {
      for (const unsigned counter : members_of(counters)) {
        PERFTALLY_TRY(try_both_reads(counter));
        if (can_count_instructions(counter)) PERFTALLY_TRY(try_known_answer(counter));
      }
      return {};
    });
  }

  [[nodiscard]] std::uint64_t rise(unsigned counter, std::uint64_t from, std::uint64_t to) const {
    return pmu_extend(from, to, pmu_mask(&access_.layout(), counter)) - from;
  }

  /// Checks that the counter rises, and that a read of its MSR lies between two reads by rdpmc.
  Result<void> try_both_reads(unsigned counter) {
    for (int attempt = 0; attempt < attempts; ++attempt) {
      const std::uint64_t first = around_nops(counter).first;
      const auto between = access_.read(counter);
      PERFTALLY_TRY(between);
      const std::uint64_t whole = rise(counter, first, around_nops(counter).second);
      if (rise(counter, first, *between) > whole)
        return wrong(fmt::format("rdpmc and the register of {} disagree", name_of(counter)));
      if (whole > 0 && whole < pmu_mask(&access_.layout(), counter) / 2) return {};
    }
    return wrong(name_of(counter) + " does not count");
  }

  /// Interrupts and preemption only add to a count, so judge the smallest of several runs.
  Result<void> try_known_answer(unsigned counter) {
    std::uint64_t least = ~std::uint64_t{0};
    for (int attempt = 0; attempt < attempts; ++attempt) {
      const auto [before, after] = around_nops(counter);
      least = std::min(least, rise(counter, before, after));
    }
    if (is_known_answer(least)) return {};
    return wrong(
        fmt::format("{} read {}, not {}", name_of(counter), group_digits(least), known_answer));
  }

  /// Starts the counter just below its maximum, adjusting the margin until it wraps among the nops.
  Result<void> try_wrap(unsigned counter) {
    const std::uint64_t top = pmu_mask(&access_.layout(), counter);
    std::uint64_t margin = nops / 2;
    for (int attempt = 0; attempt < 4 * attempts; ++attempt) {
      PERFTALLY_TRY(access_.write(counter, top - margin));
      const auto [before, after] = around_nops(counter);
      const std::uint64_t count = rise(counter, before, after);
      if (after < before && is_known_answer(count)) return {};
      // Add the instructions that ran between the write and the first read. The modulo drops the
      // high bits, since a write may set only 32 bits.
      margin = rise(counter, top - margin, before) % PMU_FIRST_COUNT + nops / 2;
    }
    return wrong(name_of(counter) + " did not count through its wrap");
  }

  PmuAccess& access_;
  CounterSet busy_;
  CounterSet free_;
};

Result<std::string> check_restored(const Result<std::map<std::uint32_t, std::uint64_t>>& before,
                                   const Result<std::map<std::uint32_t, std::uint64_t>>& after) {
  PERFTALLY_TRY(before);
  PERFTALLY_TRY(after);
  for (const auto& [address, value] : *before) {
    if (after->at(address) == value) continue;
    return wrong(fmt::format("register {:#x} was {:#x}, and is now {:#x}", address, value,
                             after->at(address)));
  }
  return fmt::format("{} are as they were", before->size());
}

Result<std::vector<Finding>> try_counters_of(int cpu, os::Processors& processors) {
  const auto pin = direct::Pin::to(cpu, processors);
  PERFTALLY_TRY(pin);
  const auto access = PmuAccess::open(cpu, processors);
  PERFTALLY_TRY(access);
  PERFTALLY_TRY((*access)->check_rdpmc());
  PERFTALLY_TRY((*access)->claim({}));  // Frees counters that a killed program left claimed.
  const auto busy = (*access)->busy();
  PERFTALLY_TRY(busy);
  if ((pmu_usable_counters(&(*access)->layout()) & ~*busy) == 0)
    return (*access)->refusal({.counter = PMU_NO_FREE_COUNTER});

  CounterTests tests{**access, *busy};
  const auto name = [&](const char* what) { return fmt::format("CPU {}: {}", cpu, what); };
  const auto before = tests.registers();
  return std::vector{
      finding_of(name("each counter"), tests.each_alone()),
      finding_of(name("all counters at once"), tests.all_at_once()),
      finding_of(name("a wrap"), tests.across_a_wrap()),
      finding_of(name("registers restored"), check_restored(before, tests.registers()))};
}

/// Compares the raw count with the bias, since a corrected count of 0 could hide too large a bias.
Result<std::string> try_bias(Counters& counters) {
  std::optional<Count> least;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const Count count = counters.measure([] {}).at(0);
    if (!count.raw() || count.flags().has(Flag::disturbed)) continue;
    if (!least || count.raw() < least->raw()) least = count;
  }
  if (!least) return wrong("no empty region was counted undisturbed");
  if (least->raw() == least->bias() && least->bias() > 0)
    return fmt::format("{} instructions", least->bias());
  return wrong(fmt::format("it is {}, but an empty region took {} instructions", least->bias(),
                           least->raw().value_or(0)));
}

Result<std::string> try_sleep(Counters& counters) {
  const Counts counts =
      counters.measure([] { std::this_thread::sleep_for(std::chrono::milliseconds{5}); });
  if (counts.at(0).flags().has(Flag::disturbed)) return std::string{"flagged disturbed"};
  return wrong("it was not flagged disturbed");
}

}  // namespace

std::vector<CoreType> core_types(os::Processors& processors) {
  std::vector<CoreType> types;
  for (const int cpu : processors.affinity(0)) {
    const auto pin = direct::Pin::to(cpu, processors);
    if (!pin) continue;
    const pmu_layout layout = direct::describe_here(processors);
    const auto is_alike = [&](const CoreType& known) {
      return known.layout.core_type == layout.core_type && known.layout.counters == layout.counters;
    };
    if (std::ranges::none_of(types, is_alike)) types.push_back({cpu, layout});
    if ((layout.traits & PMU_HYBRID) == 0) break;
  }
  if (types.empty()) types.push_back({processors.current(), direct::describe_here(processors)});
  return types;
}

std::vector<Finding> try_direct_regions() {
  auto counters = Counters::open("instructions:u,cycles:u,branches:u", {.engine = Engine::direct});
  if (!counters) return {Finding::failure("the bias", counters.error())};
  return {finding_of("the bias", try_bias(*counters)), finding_of("a sleep", try_sleep(*counters))};
}

std::vector<Finding> try_direct_counters() {
  os::Processors& processors = os::Processors::host();
  std::vector<Finding> findings;
  for (const CoreType& type : core_types(processors)) {
    if (const auto found = try_counters_of(type.cpu, processors)) {
      findings.insert(findings.end(), found->begin(), found->end());
    } else {
      findings.push_back(Finding::failure(fmt::format("CPU {}", type.cpu), found.error()));
    }
  }
  return findings;
}

}  // namespace perftally::tool
