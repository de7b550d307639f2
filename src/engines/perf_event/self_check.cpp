#include "engines/perf_event/self_check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "base/text.hpp"
#include "engines/perf_event/probe.hpp"
#include "events/names/portable.hpp"
#include "events/perf_metrics.hpp"
#include "events/planning/core_encoding.hpp"
#include "events/planning/uncountable.hpp"
#include "os/process_wide.hpp"

namespace perftally::perf_event {
namespace {

/// The counts that an event may plausibly give for the known loop.
struct ExpectedRange {
  std::string_view event;
  std::uint64_t least = 0;
  std::uint64_t most = 0;
};

// The ranges are wide: the system calls are counted too, and the thread may be running translated.
constexpr ExpectedRange expected_ranges[] = {
    {"instructions", known_loop_instructions * 15 / 16, known_loop_instructions * 3 / 2},
    {"cycles", known_loop_instructions / 32, known_loop_instructions * 4096},
    {"branches", known_loop_branches * 15 / 16, known_loop_instructions / 4}};

/// This event's code has changed often. Skylake's counts only taken branches on later cores.
constexpr ExpectedRange model_witness{"conditional-branches", known_loop_branches / 2 * 15 / 16,
                                      known_loop_instructions / 4};

/// A check fails only if this many attempts in a row fail.
constexpr int check_attempts = 3;

/// What the checks have found so far.
struct CheckResults {
  using Key = std::tuple<std::uint32_t, std::uint64_t, std::uint64_t>;
  static Key key_of(const events::Encoding& encoding) {
    return {encoding.type, encoding.config, encoding.config1};
  }

  bool loop_counted = false;
  std::string against_all;  ///< Why no core event can be trusted.
  /// For each checked event, why it counts wrongly. Empty if it works.
  std::map<Key, std::string> of_events;
  std::optional<std::string> of_perf_metrics;
  std::optional<std::string> of_model;  ///< Why a guest cannot trust model-specific codes.
};

class Checker {
 public:
  Checker(CheckResults& results, os::Kernel& kernel, const events::Machine& machine)
      : results_(results), kernel_(kernel), machine_(machine) {
    // Checking one type of core is enough, so use whichever the thread is on.
    for (const events::CorePmu& pmu : machine.core_pmus) {
      if (!results.loop_counted) count_loop(pmu);
    }
  }

  [[nodiscard]] std::string why_wrong(const events::Encoding& encoding) {
    const auto found = results_.of_events.find(CheckResults::key_of(encoding));
    if (found != results_.of_events.end() && !found->second.empty()) return found->second;
    if (!results_.against_all.empty()) return results_.against_all;
    const events::CorePmu* pmu = machine_.core_pmu(encoding.pmu);
    if (pmu == nullptr || events::means_the_same_on_all_models(machine_, *pmu, encoding)) return {};
    if (machine_.under_hypervisor && !results_.of_model) check_model();
    return results_.of_model.value_or("");
  }

  void check(events::Plan& plan) {
    for (events::Group& group : plan.groups) {
      const events::CorePmu* pmu = machine_.core_pmu(group.pmu);
      if (pmu == nullptr) continue;
      const bool topdown = has_topdown(group);
      if (topdown && !results_.of_perf_metrics && results_.against_all.empty())
        on_core_of(*pmu, kernel_, machine_, [&] { check_perf_metrics(*pmu); });
      std::erase_if(group.members, [&](const events::Member& member) {
        return member.is_core() && !passes(plan.events[member.event], member.encoding, topdown);
      });
    }
    std::erase_if(plan.groups, [](const events::Group& group) { return group.members.empty(); });
  }

 private:
  [[nodiscard]] std::string failure(std::string_view finding) const {
    return fmt::format("failed the self-check: {}{}", finding,
                       machine_.under_hypervisor
                           ? "; fix: have the hypervisor pass the PMU through, or use bare metal"
                           : "");
  }

  void count_loop(const events::CorePmu& pmu) {
    std::vector<const ExpectedRange*> ranges;
    std::vector<events::Event> known;
    std::vector<events::Encoding> encodings;
    for (const ExpectedRange& range : expected_ranges) {
      auto event = events::find_portable(machine_, range.event).value_or(events::Event{});
      const auto own = std::ranges::find(event.encodings, pmu.name, &events::Encoding::pmu);
      if (own == event.encodings.end() || event.proxy) continue;
      ranges.push_back(&range);
      encodings.push_back(*own);
      known.push_back(std::move(event));
    }
    const auto counts = least_counts(encodings, ranges);
    if (!counts) return;

    results_.loop_counted = true;
    for (std::size_t index = 0; index < ranges.size(); ++index) {
      if (!(*counts)[index]) continue;
      const std::string reason = judge(*ranges[index], *(*counts)[index]);
      for (const events::Encoding& encoding : known[index].encodings)
        results_.of_events[CheckResults::key_of(encoding)] = reason;
      // A count of 0 may mean one filtered event. A wrong instruction count discredits all events.
      if (ranges[index] == expected_ranges && (*counts)[index] > 0U) results_.against_all = reason;
    }
    const bool all_silent = std::ranges::none_of(*counts, [](auto count) { return count > 0U; });
    if (all_silent && std::ranges::count(*counts, 0U) > 1)
      results_.against_all = failure("the PMU's counters open, but count nothing");
  }

  /// A hypervisor can report any model, so count an event by the reported model's code.
  void check_model() {
    const auto witness = events::find_portable(machine_, model_witness.event);
    const auto counts = least_counts(witness->encodings, std::array{&model_witness});
    if (!counts) return;
    const std::uint64_t count = counts->front().value_or(0);  // 0 may mean a filtered event.
    const bool fits = count == 0 || judge(model_witness, count).empty();
    results_.of_model =
        fits ? "" : failure("the host's CPU is not the model that this VM is shown");
  }

  /// Keeps each event's lowest plausible count, since noise only adds. Empty if the group never
  /// ran.
  std::optional<Probe::Counts> least_counts(std::span<const events::Encoding> encodings,
                                            std::span<const ExpectedRange* const> ranges) {
    Probe probe{encodings, kernel_};
    std::optional<Probe::Counts> least;
    for (int attempt = 0; attempt < check_attempts; ++attempt) {
      const auto counts = probe.count(run_known_loop);
      if (!counts) return std::nullopt;
      if (!least) least = counts;
      bool all_credible = true;
      for (std::size_t index = 0; index < ranges.size(); ++index) {
        auto& kept = (*least)[index];
        if (!kept) continue;
        const std::uint64_t count = *(*counts)[index];
        if (*kept < ranges[index]->least || (count >= ranges[index]->least && count < *kept))
          kept = count;
        all_credible = all_credible && judge(*ranges[index], *kept).empty();
      }
      if (all_credible) break;
    }
    return least;
  }

  [[nodiscard]] std::string judge(const ExpectedRange& range, std::uint64_t count) const {
    if (count >= range.least && count <= range.most) return {};
    return failure(fmt::format("the PMU counted {} {} in a loop of {} instructions",
                               group_digits(count), range.event,
                               group_digits(known_loop_instructions)));
  }

  /// Uses read(2), since rdpmc would fault if the PERF_METRICS register is missing.
  void check_perf_metrics(const events::CorePmu& pmu) {
    std::vector<events::Encoding> group{events::raw_encoding(machine_, pmu, events::slots_config)};
    for (unsigned byte = 0; byte < events::topdown_level_1_nodes; ++byte)
      group.push_back(events::raw_encoding(machine_, pmu, events::perf_metrics_config(byte)));
    Probe probe{group, kernel_, true};
    std::string reason;
    for (int attempt = 0; attempt < check_attempts; ++attempt) {
      const auto counts = probe.count(run_known_loop);
      if (!counts || !std::ranges::all_of(*counts, [](auto count) { return count.has_value(); }))
        return;
      events::PerfMetricsCounts shares{.slots = counts->front()};
      std::copy(counts->begin() + 1, counts->end(), shares.shares.begin());
      reason = shares.slots == 0U ? "the slots counter counts nothing" : shares.contradiction();
      if (reason.empty()) break;
    }
    results_.of_perf_metrics = reason.empty() ? "" : failure(reason);
  }

  /// Whether the event is known to count. A hypervisor may filter any event, and an Arm PMU accepts
  /// any code, even one that it does not implement.
  bool is_proven(const events::Encoding& encoding) {
    const bool is_arm = machine_.vendor == events::Vendor::arm;
    if (is_arm ? encoding.is_generic() : !machine_.under_hypervisor) return true;
    if (results_.of_events.contains(CheckResults::key_of(encoding))) return true;
    const auto counts = Probe{{&encoding, 1}, kernel_}.count(run_mixed_work);
    const bool works =
        (counts && counts->front() > 0U) || (is_arm && is_listed_in_sysfs(machine_, encoding));
    if (works) results_.of_events[CheckResults::key_of(encoding)] = "";
    return works;
  }

  /// If the check fails, removes the encoding from the event.
  bool passes(events::Event& event, const events::Encoding& encoding, bool in_topdown_group) {
    const bool is_perf_metrics = in_topdown_group && events::perf_metrics_field(encoding);
    std::string reason = why_wrong(encoding);
    if (reason.empty() && is_perf_metrics) reason = results_.of_perf_metrics.value_or("");
    if (reason.empty()) {
      event.unproven |= is_perf_metrics ? !results_.of_perf_metrics : !is_proven(encoding);
      return true;
    }
    std::erase_if(event.encodings, [&](const auto& own) { return own.pmu == encoding.pmu; });
    event.partial = !event.encodings.empty();
    if (event.encodings.empty()) event.unavailable = std::move(reason);
    return false;
  }

  CheckResults& results_;
  os::Kernel& kernel_;
  const events::Machine& machine_;
};

void with_checker(os::Kernel& kernel, const events::Machine& machine,
                  const std::function<void(Checker)>& use) {
  // A CPUID dump has no kernel. Under `perftally run`, checks would add to the program's counts.
  if (machine.origin == events::Origin::dump || machine.emulated_pmu) return;
  if (&kernel == &os::Kernel::host()) {
    const os::ProcessWide<CheckResults> shared;
    return use({*shared, kernel, machine});
  }
  CheckResults own;
  use({own, kernel, machine});
}

}  // namespace

std::string why_miscounted(const events::Encoding& encoding, os::Kernel& kernel,
                           const events::Machine& machine) {
  std::string reason;
  if (!encoding.is_core()) return reason;
  with_checker(kernel, machine, [&](Checker checker) { reason = checker.why_wrong(encoding); });
  return reason;
}

void check_events(events::Plan& plan, os::Kernel& kernel, const events::Machine& machine) {
  const auto is_on_cores = [&](const events::Group& group) { return machine.core_pmu(group.pmu); };
  if (std::ranges::none_of(plan.groups, is_on_cores)) return;
  with_checker(kernel, machine, [&](Checker checker) { checker.check(plan); });
}

}  // namespace perftally::perf_event
