#include "engines/perf_event/self_check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "base/text.hpp"
#include "engines/perf_event/probe.hpp"
#include "engines/perf_event/workloads.hpp"
#include "events/names/portable.hpp"
#include "events/perf_metrics.hpp"
#include "events/planning/core_encoding.hpp"
#include "events/planning/obstacles.hpp"
#include "os/process_wide.hpp"

namespace perftally::perf_event {
namespace {

/// An event, and the counts of the known loop that are credible for it.
struct LoopAnswer {
  std::string_view event;
  std::uint64_t least = 0;
  std::uint64_t most = 0;
};

// Wide, since the system calls are counted too, and the thread may be running translated.
constexpr LoopAnswer loop_answers[] = {
    {"instructions", known_loop_instructions * 15 / 16, known_loop_instructions * 3 / 2},
    {"cycles", known_loop_instructions / 32, known_loop_instructions * 4096},
    {"branches", known_loop_branches * 15 / 16, known_loop_instructions / 4}};

/// A failure is believed only if it comes this many times in a row.
constexpr int check_attempts = 3;

/// What the checks have found so far.
struct Verdicts {
  using Key = std::tuple<std::uint32_t, std::uint64_t, std::uint64_t>;
  static Key key_of(const events::Encoding& encoding) {
    return {encoding.type, encoding.config, encoding.config1};
  }

  bool loop_counted = false;
  std::string against_all;  ///< Why no core event can be trusted.
  /// Why an event counts wrongly. Empty for one that was seen to work.
  std::map<Key, std::string> of_events;
  std::optional<std::string> of_shares;
};

class Checker {
 public:
  Checker(Verdicts& verdicts, os::Kernel& kernel, const events::Machine& machine)
      : verdicts_(verdicts), kernel_(kernel), machine_(machine) {
    // One type of core speaks for all, so we try whichever the thread is on.
    for (const events::CorePmu& pmu : machine.core_pmus) {
      if (!verdicts.loop_counted) count_loop(pmu);
    }
  }

  [[nodiscard]] std::string objection_to(const events::Encoding& encoding) const {
    const auto found = verdicts_.of_events.find(Verdicts::key_of(encoding));
    const bool has_own = found != verdicts_.of_events.end() && !found->second.empty();
    return has_own ? found->second : verdicts_.against_all;
  }

  void check(events::Plan& plan) {
    for (events::Group& group : plan.groups) {
      const events::CorePmu* pmu = machine_.core_pmu(group.pmu);
      if (pmu == nullptr) continue;
      const bool topdown = has_topdown(group);
      if (topdown && !verdicts_.of_shares && verdicts_.against_all.empty())
        on_core_of(*pmu, kernel_, machine_, [&] { count_shares(*pmu); });
      std::erase_if(group.members, [&](const events::Member& member) {
        return member.encoding.kind == events::PmuKind::core &&
               !passes(plan.events[member.event], member.encoding, topdown);
      });
    }
    std::erase_if(plan.groups, [](const events::Group& group) { return group.members.empty(); });
  }

 private:
  [[nodiscard]] std::string failure(std::string_view finding) const {
    return fmt::format("{}: {}{}", failed_self_check, finding,
                       machine_.under_hypervisor
                           ? "; fix: have the hypervisor pass the PMU through, or use bare metal"
                           : "");
  }

  void count_loop(const events::CorePmu& pmu) {
    std::vector<const LoopAnswer*> answers;
    std::vector<events::Event> known;
    std::vector<events::Encoding> encodings;
    for (const LoopAnswer& answer : loop_answers) {
      auto event = events::find_portable(machine_, answer.event).value_or(events::Event{});
      const auto own = std::ranges::find(event.encodings, pmu.name, &events::Encoding::pmu);
      if (own == event.encodings.end() || event.proxy) continue;
      answers.push_back(&answer);
      encodings.push_back(*own);
      known.push_back(std::move(event));
    }
    const auto counts = least_counts(encodings, answers);
    if (!counts) return;

    verdicts_.loop_counted = true;
    for (std::size_t index = 0; index < answers.size(); ++index) {
      if (!(*counts)[index]) continue;
      const std::string objection = judge(*answers[index], *(*counts)[index]);
      for (const events::Encoding& encoding : known[index].encodings)
        verdicts_.of_events[Verdicts::key_of(encoding)] = objection;
      // A filter silences single events. Wrong instructions mean that the counters are broken.
      if (answers[index] == loop_answers && (*counts)[index] > 0U)
        verdicts_.against_all = objection;
    }
    const bool all_silent = std::ranges::none_of(*counts, [](auto count) { return count > 0U; });
    if (all_silent && std::ranges::count(*counts, 0U) > 1)
      verdicts_.against_all = failure("the PMU's counters open, but count nothing");
  }

  /// Empty if the counters could not be had. Noise only adds, so the least of the counts is judged.
  std::optional<Probe::Counts> least_counts(std::span<const events::Encoding> encodings,
                                            std::span<const LoopAnswer* const> answers) {
    Probe probe{encodings, kernel_};
    std::optional<Probe::Counts> least;
    for (int attempt = 0; attempt < check_attempts; ++attempt) {
      const auto counts = probe.count(run_known_loop);
      if (!counts) return std::nullopt;
      if (!least) least = counts;
      bool all_credible = true;
      for (std::size_t index = 0; index < answers.size(); ++index) {
        auto& kept = (*least)[index];
        if (!kept) continue;
        const std::uint64_t count = *(*counts)[index];
        if (*kept < answers[index]->least || (count >= answers[index]->least && count < *kept))
          kept = count;
        all_credible = all_credible && judge(*answers[index], *kept).empty();
      }
      if (all_credible) break;
    }
    return least;
  }

  [[nodiscard]] std::string judge(const LoopAnswer& answer, std::uint64_t count) const {
    if (count >= answer.least && count <= answer.most) return {};
    return failure(fmt::format("the PMU counted {} {} in a loop of {} instructions",
                               group_digits(count), answer.event,
                               group_digits(known_loop_instructions)));
  }

  /// By read(2), which is safe: rdpmc of a PERF_METRICS register that is not there would fault.
  void count_shares(const events::CorePmu& pmu) {
    std::vector<events::Encoding> group{events::raw_encoding(machine_, pmu, events::slots_config)};
    for (unsigned byte = 0; byte < events::topdown_level_1_nodes; ++byte)
      group.push_back(events::raw_encoding(machine_, pmu, events::perf_metrics_config(byte)));
    Probe probe{group, kernel_, true};
    std::string objection;
    for (int attempt = 0; attempt < check_attempts; ++attempt) {
      const auto counts = probe.count(run_known_loop);
      if (!counts || !std::ranges::all_of(*counts, [](auto count) { return count.has_value(); }))
        return;
      events::PerfMetricsCounts shares{.slots = counts->front()};
      std::copy(counts->begin() + 1, counts->end(), shares.shares.begin());
      objection = shares.slots == 0U ? "the slots counter counts nothing" : shares.contradiction();
      if (objection.empty()) break;
    }
    verdicts_.of_shares = objection.empty() ? "" : failure(objection);
  }

  /// A hypervisor may filter any event, and an Arm PMU takes any code, whether it has it or not.
  bool is_proven(const events::Encoding& encoding) {
    const bool is_arm = machine_.vendor == events::Vendor::arm;
    if (is_arm ? encoding.is_generic() : !machine_.under_hypervisor) return true;
    if (verdicts_.of_events.contains(Verdicts::key_of(encoding))) return true;
    const auto counts = Probe{{&encoding, 1}, kernel_}.count(run_mixed_work);
    const bool works =
        (counts && counts->front() > 0U) || (is_arm && is_listed_in_sysfs(machine_, encoding));
    if (works) verdicts_.of_events[Verdicts::key_of(encoding)] = "";
    return works;
  }

  /// If the encoding fails, the event loses it.
  bool passes(events::Event& event, const events::Encoding& encoding, bool in_topdown_group) {
    const bool is_share = in_topdown_group && events::perf_metrics_field(encoding);
    std::string objection = objection_to(encoding);
    if (objection.empty() && is_share) objection = verdicts_.of_shares.value_or("");
    if (objection.empty()) {
      event.unproven |= is_share ? !verdicts_.of_shares : !is_proven(encoding);
      return true;
    }
    std::erase_if(event.encodings, [&](const auto& own) { return own.pmu == encoding.pmu; });
    event.partial = !event.encodings.empty();
    if (event.encodings.empty()) event.unavailable = std::move(objection);
    return false;
  }

  Verdicts& verdicts_;
  os::Kernel& kernel_;
  const events::Machine& machine_;
};

void with_checker(os::Kernel& kernel, const events::Machine& machine,
                  const std::function<void(Checker)>& use) {
  // A dump has no kernel, and the PMU of `perftally run` would count the checks as the program's.
  if (machine.origin == events::Origin::dump || machine.emulated_pmu) return;
  if (&kernel == &os::Kernel::host()) {
    const os::ProcessWide<Verdicts> shared;
    return use({*shared, kernel, machine});
  }
  Verdicts own;
  use({own, kernel, machine});
}

}  // namespace

std::string why_miscounted(const events::Encoding& encoding, os::Kernel& kernel,
                           const events::Machine& machine) {
  std::string objection;
  if (encoding.kind != events::PmuKind::core) return objection;
  with_checker(kernel, machine,
               [&](Checker checker) { objection = checker.objection_to(encoding); });
  return objection;
}

void check_events(events::Plan& plan, os::Kernel& kernel, const events::Machine& machine) {
  const auto is_on_cores = [&](const events::Group& group) { return machine.core_pmu(group.pmu); };
  if (std::ranges::none_of(plan.groups, is_on_cores)) return;
  with_checker(kernel, machine, [&](Checker checker) { checker.check(plan); });
}

}  // namespace perftally::perf_event
