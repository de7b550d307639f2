#include "profile/sampling/plan.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "engines/perf_event/diagnosis.hpp"
#include "engines/perf_event/metrics_overflow.hpp"
#include "events/machine/pmu.hpp"
#include "events/names/syntax.hpp"
#include "events/perf_metrics.hpp"
#include "events/planning/core_encoding.hpp"
#include "os/process_info.hpp"
#include "profile/sampling/choice.hpp"

namespace perftally::sampling {
namespace {

using events::Encoding;
using events::PmuKind;
using events::Vendor;

constexpr std::uint64_t default_frequency = 4000;
constexpr std::uint64_t shortest_clock_period_ns = 10'000;
constexpr std::uint64_t load_latency_event = 0x01cd;
constexpr std::uint64_t auxiliary_event = 0x8203;
constexpr int max_precision = 3;

bool is_raw(const Encoding& encoding) {
  return encoding.kind == PmuKind::core && encoding.type != PERF_TYPE_HARDWARE &&
         encoding.type != PERF_TYPE_HW_CACHE;
}

/// Whether the kernel redirects this event to IBS when it is precise.
bool ibs_has(const Encoding& encoding) {
  if (is_raw(encoding)) return encoding.config == 0x76 || encoding.config == 0xc1;
  return encoding.type == PERF_TYPE_HARDWARE && encoding.config == PERF_COUNT_HW_CPU_CYCLES;
}

/// These events happen only in kernel mode. Limited to user mode, they would open but never fire.
bool needs_kernel_mode(const Encoding& encoding) {
  return encoding.kind == PmuKind::tracepoint ||
         (encoding.type == PERF_TYPE_SOFTWARE &&
          (encoding.config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
           encoding.config == PERF_COUNT_SW_CPU_MIGRATIONS ||
           encoding.config == PERF_COUNT_SW_CGROUP_SWITCHES));
}

/// Appends the modifier u to an event's name, the way perf does.
std::string with_letter_u(const std::string& name) {
  const std::size_t mark = name.find_last_of(":/");
  events::Modifiers ignored;
  const bool has_letters =
      mark != std::string::npos && events::add_modifiers(ignored, name.substr(mark + 1), {});
  return name + (has_letters || name.ends_with('/') ? "u" : ":u");
}

/// On a hybrid CPU, adds the PMU to the event's name, as in "cpu_atom/cycles/u".
std::string name_on(const events::Event& event, const std::string& pmu) {
  if (event.encodings.size() < 2) return event.name;
  if (event.name.starts_with("cpu/")) return pmu + event.name.substr(3);
  const bool plain = event.name == event.spelling && event.name.find('/') == std::string::npos;
  if (!plain) return fmt::format("{}/{}/", pmu, event.name);
  return fmt::format("{}/{}/{}", pmu, event.canonical, events::spell(event.modifiers));
}

class SamplingPlanner {
 public:
  SamplingPlanner(SamplingPlan plan, const events::Machine& machine)
      : plan_(std::move(plan)), machine_(machine) {}

  Result<SamplingPlan> run(const std::vector<ChosenGroup>& groups) && {
    choose_inheritance(std::ranges::any_of(groups, &ChosenGroup::reads));
    choose_cpus();
    for (const ChosenGroup& group : groups) PERFTALLY_TRY(add(group));
    choose_frequency();
    share_precision();
    share_ibs();
    choose_clock();
    choose_tracker();
    warn_of_lost_overflows();
    return std::move(plan_);
  }

 private:
  void note(std::string text) {
    if (std::ranges::count(plan_.notes, text) == 0) plan_.notes.push_back(std::move(text));
  }

  void warn_of_lost_overflows() {
    const auto uses_pebs = [&](const auto& event) { return plan_.uses_pebs(event); };
    const auto is_share = [](const auto& event) {
      return events::host_perf_metrics_field(event.encoding).has_value();
    };
    if (std::ranges::none_of(plan_.events, uses_pebs)) return;
    if (std::ranges::none_of(plan_.events, is_share)) return;
    if (auto warning = perf_event::metrics_overflow_warning(machine_)) note(std::move(*warning));
  }

  [[nodiscard]] bool is_intel(const Encoding& encoding, std::uint64_t event) const {
    return machine_.vendor == Vendor::intel && is_raw(encoding) &&
           (encoding.config & 0xffff) == event;
  }

  /// These events may lead or join a sampling group, but are not useful to sample themselves.
  [[nodiscard]] bool only_counts(const Encoding& encoding) const {
    return is_intel(encoding, auxiliary_event) || is_intel(encoding, events::slots_config) ||
           (is_raw(encoding) && (encoding.counters & events::metric_counters) != 0);
  }

  void choose_inheritance(bool reads_groups) {
    perf_event::Inherit& inherit = plan_.target.inherit;
    if (inherit != perf_event::Inherit::nothing && reads_groups &&
        !plan_.features.inherited_counts) {
      inherit = perf_event::Inherit::nothing;
      note("threads and processes that start later are not sampled: with :S that needs Linux 6.12");
    }
    if (inherit == perf_event::Inherit::threads && !plan_.features.inherit_thread) {
      inherit = perf_event::Inherit::threads_and_processes;
      note("child processes are sampled too: this kernel cannot leave them out");
    }
  }

  /// An inherited event can have a ring buffer only if it is bound to a CPU.
  void choose_cpus() {
    const SamplingTarget& target = plan_.target;
    if (!target.cpus.empty()) {
      cpus_ = target.cpus;
    } else if (target.threads.size() == 1 && target.inherit == perf_event::Inherit::nothing) {
      cpus_ = {-1};
    } else {
      cpus_ = os::online_cpus(machine_.files);
    }
  }

  void choose_frequency() {
    const std::uint64_t asked = plan_.request.frequency;
    const auto limit = static_cast<std::uint64_t>(std::max<std::int64_t>(
        machine_.files.read_integer("/proc/sys/kernel/perf_event_max_sample_rate")
            .value_or(100'000),
        1));
    plan_.frequency = std::min(asked == 0 ? default_frequency : asked, limit);
    if (asked <= limit || asked == highest_frequency) return;
    note(
        fmt::format("sampling at {} Hz, the most that the kernel allows; fix: sudo sysctl "
                    "kernel.perf_event_max_sample_rate={}",
                    group_digits(limit), asked));
  }

  /// A group cannot span core PMUs, so each type of core gets its own copy.
  Result<void> add(const ChosenGroup& group) {
    const std::size_t first = plan_.events.size();
    bool has_core_event = false;
    for (const events::CorePmu& pmu : machine_.core_pmus) {
      const bool has_one = std::ranges::any_of(group.members, [&](const events::Event& event) {
        return std::ranges::count(event.encodings, pmu.name, &Encoding::pmu) > 0;
      });
      has_core_event |= has_one;
      const bool anywhere = pmu.cpus.empty() || cpus_.front() < 0;
      const os::CpuList cpus = anywhere ? cpus_ : os::intersect(cpus_, pmu.cpus);
      if (has_one && !cpus.empty()) add_copy(group, pmu.name, cpus);
    }
    if (!has_core_event) add_copy(group, {}, cpus_);
    if (plan_.events.size() > first) return {};
    return Error{Errc::unsupported,
                 fmt::format("cannot sample {}: these CPUs are not of the type that has it",
                             group.members.front().name),
                 "choose other CPUs, or another event"};
  }

  void add_copy(const ChosenGroup& group, const std::string& core_pmu, const os::CpuList& cpus) {
    std::vector<PlannedEvent> members;
    bool has_sampler = false;
    for (const events::Event& event : group.members) {
      const auto encoding = std::ranges::find_if(event.encodings, [&](const Encoding& one) {
        return one.kind != PmuKind::core || one.pmu == core_pmu;
      });
      if (encoding == event.encodings.end()) continue;
      if (!event.substitution.empty())
        note(fmt::format("{} is a proxy: {}", event.name, event.substitution));
      if (event.partial) note(event.name + " is sampled on only some types of core");
      PlannedEvent& member =
          members.emplace_back(PlannedEvent{.name = name_on(event, encoding->pmu),
                                            .encoding = *encoding,
                                            .modifiers = event.modifiers,
                                            .canonical = event.canonical});
      keep_to_allowed_modes(member);
      if ((group.reads && has_sampler) || (group.members.size() > 1 && only_counts(*encoding))) {
        member.role = EventRole::counts;
        continue;
      }
      has_sampler = true;
      member.reads_group = group.reads;
      member.period = period_of(event, *encoding);
      member.precision = precision_of(member);
      if (plan_.request.call_graph.method == CallGraph::dwarf) give_up_precision(member);
    }
    lead_with_auxiliary_event(members);
    const std::size_t leader = plan_.events.size();
    for (PlannedEvent& member : members) {
      member.leader = leader;
      member.cpus = cpus;
      plan_.events.push_back(std::move(member));
    }
  }

  void keep_to_allowed_modes(PlannedEvent& event) {
    if (plan_.features.kernel_mode || !plan_.target.cpus.empty() ||
        event.modifiers.names_a_level() || needs_kernel_mode(event.encoding) ||
        event.encoding.kind == PmuKind::other) {
      return;
    }
    event.modifiers.user = true;
    event.name = with_letter_u(event.name);
    note(perf_event::user_only_note(machine_, "sampled"));
  }

  std::uint64_t period_of(const events::Event& event, const Encoding& encoding) {
    const std::uint64_t period = event.period.value_or(plan_.request.period);
    if (period == 0) {
      const bool each_matters =
          encoding.kind == PmuKind::tracepoint || encoding.kind == PmuKind::breakpoint;
      return each_matters && plan_.request.frequency == 0 ? 1 : 0;
    }
    if (!is_clock(encoding) || period >= shortest_clock_period_ns) return period;
    note(event.name + " is sampled every 10,000 ns, the kernel's shortest period for a clock");
    return shortest_clock_period_ns;
  }

  [[nodiscard]] int supported_precision(const Encoding& encoding) const {
    if (encoding.kind != PmuKind::core) return 0;
    if (machine_.vendor == Vendor::amd) {
      const bool has_ibs = machine_.files.exists(fmt::format("{}/ibs_op", events::pmu_directory));
      return has_ibs && ibs_has(encoding) ? 2 : 0;
    }
    if (machine_.vendor != Vendor::intel) return 0;
    const auto most = machine_.files.read_integer(
        fmt::format("{}/{}/caps/max_precise", events::pmu_directory, encoding.pmu));
    return static_cast<int>(
        std::clamp<std::int64_t>(most.value_or(max_precision), 0, max_precision));
  }

  /// A precise sample's stack is copied later, at the interrupt, so unwinding it from the sample's
  /// IP can give a wrong caller.
  void give_up_precision(PlannedEvent& event) {
    if (event.precision.required > 0 || event.encoding.kind != PmuKind::core) return;
    event.precision = {};
    if (event.modifiers.precise == 0 && !event.modifiers.max_precise) return;
    note(not_precise(event,
                     "its copy of the stack would not fit its IP; --call-graph fp can be precise"));
  }

  [[nodiscard]] Precision precision_of(const PlannedEvent& event) const {
    const int supported = supported_precision(event.encoding);
    const int required = is_intel(event.encoding, load_latency_event) ? 1 : 0;
    if (const int asked = event.modifiers.precise) return {asked, required, asked, supported};
    const bool by_default = plan_.request.precise && event.encoding.kind == PmuKind::core;
    const bool wants_best = event.modifiers.max_precise || required > 0 || by_default;
    if (!wants_best) return {.supported = supported};
    return {std::max(supported, required), required, std::max(supported, 1), supported};
  }

  /// Precision 3 needs one particular counter, so several such events would be multiplexed.
  void share_precision() {
    const std::vector<PlannedEvent> all = plan_.events;
    for (PlannedEvent& event : plan_.events) {
      const auto competitors = std::ranges::count_if(all, [&](const PlannedEvent& other) {
        return other.precision.level == max_precision && other.encoding.pmu == event.encoding.pmu;
      });
      if (competitors > 1 && event.precision.level == max_precision &&
          event.modifiers.precise == 0) {
        event.precision.level = event.precision.wanted = max_precision - 1;
      }
    }
  }

  /// IBS is a separate PMU with one counter and no branch stack. The kernel would accept the event,
  /// but then refuse the rest of its group, or multiplex several events.
  void share_ibs() {
    const auto uses_ibs = [&](const PlannedEvent& event) { return plan_.uses_ibs(event); };
    auto users = std::ranges::count_if(plan_.events, uses_ibs);
    for (std::size_t index = plan_.events.size(); index-- > 0;) {  // The first event keeps IBS.
      PlannedEvent& event = plan_.events[index];
      const bool by_choice = event.encoding.kind == PmuKind::core && event.modifiers.precise == 0;
      if (!uses_ibs(event) || !by_choice) continue;
      const auto is_in_group = [&](const PlannedEvent& other) {
        return other.leader == event.leader && other.encoding.kind == PmuKind::core;
      };
      std::string_view why;
      if (users > 1) why = "IBS serves one event at a time";
      if (plan_.request.branches != 0) why = "IBS has no branch stack";
      if (std::ranges::count_if(plan_.events, is_in_group) > 1) why = "IBS cannot join a group";
      if (why.empty()) continue;
      event.precision = {};
      --users;
      note(not_precise(event, why));
    }
  }

  /// Sapphire Rapids reports a load's data source only if mem-loads-aux is earlier in the group.
  void lead_with_auxiliary_event(std::vector<PlannedEvent>& members) const {
    const auto first = std::ranges::find_if(members, [&](const PlannedEvent& member) {
      return is_intel(member.encoding, load_latency_event) ||
             is_intel(member.encoding, auxiliary_event);
    });
    if (first == members.end() || !is_intel(first->encoding, load_latency_event) ||
        !plan_.request.address ||
        !events::Pmu{machine_, first->encoding.pmu}.alias("mem-loads-aux")) {
      return;
    }
    PlannedEvent leader{.name = first->encoding.pmu + "/mem-loads-aux/",
                        .encoding = first->encoding,
                        .modifiers = first->modifiers,
                        .role = EventRole::counts};
    leader.encoding.config = auxiliary_event;
    leader.encoding.config1 = 0;
    members.insert(first, std::move(leader));
  }

  /// JIT compilers stamp their jitdump files with CLOCK_MONOTONIC. But a PEBS record's time can
  /// only be converted to the perf clock, so any other clock costs an interrupt for each sample.
  void choose_clock() {
    const SamplingRequest& request = plan_.request;
    const auto can_be_batched = [&](const PlannedEvent& event) {
      return plan_.uses_pebs(event) && event.period != 0 && !event.reads_group &&
             request.call_graph.method == CallGraph::none && request.branches == 0;
    };
    const bool large_pebs = std::ranges::any_of(plan_.events, can_be_batched);
    plan_.clock = request.clock.value_or(large_pebs ? perf_clock : CLOCK_MONOTONIC);
  }

  void choose_tracker() {
    if (!plan_.target.followed_throughout && plan_.events.front().cpus == cpus_) return;
    plan_.tracker = plan_.events.size();
    const Encoding dummy{
        .pmu = "software", .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
    plan_.events.push_back({.name = "dummy:u",
                            .encoding = dummy,
                            .modifiers = {.user = true},
                            .leader = plan_.tracker,
                            .cpus = cpus_,
                            .role = EventRole::tracks});
  }

  SamplingPlan plan_;
  const events::Machine& machine_;
  os::CpuList cpus_;
};

Result<void> check(const SamplingRequest& request, std::string_view no_pmu) {
  const bool lbr = request.call_graph.method == CallGraph::lbr;
  if (request.period != 0 && request.frequency != 0) {
    return Error{Errc::invalid_argument, "a period and a frequency exclude each other",
                 "keep one of them"};
  }
  if (lbr && request.branches != 0) {
    return Error{Errc::invalid_argument, "an lbr call graph takes the branch stack for itself",
                 "take the call graph by fp or dwarf, or sample no branches"};
  }
  if ((lbr || request.branches != 0) && !no_pmu.empty()) {
    return Error{Errc::unsupported, fmt::format("cannot sample branches: {}", no_pmu),
                 lbr ? "take the call graph by fp or dwarf" : "sample without branch stacks"};
  }
  return {};
}

}  // namespace

std::string not_precise(const PlannedEvent& event, std::string_view why) {
  return fmt::format("{} is not precise, so its samples may land late: {}", event.name, why);
}

bool SamplingPlan::uses_ibs(const PlannedEvent& event) const {
  return event.encoding.pmu.starts_with("ibs_") ||
         (vendor == Vendor::amd && event.precision.level > 0 && event.precision.supported > 0);
}

std::string_view SamplingPlan::mechanism(const PlannedEvent& event) const {
  return uses_ibs(event) ? "IBS" : uses_pebs(event) ? "PEBS" : "";
}

Result<SamplingPlan> make_plan(const SamplingRequest& request, const SamplingTarget& target,
                               const events::Machine& machine, const KernelFeatures& features,
                               std::string_view no_pmu) {
  if (machine.core_pmus.empty()) no_pmu = machine.no_pmu_reason();
  PERFTALLY_TRY(check(request, no_pmu));
  auto choice = choose_events(request, machine, no_pmu);
  PERFTALLY_TRY(choice);

  SamplingPlan plan{.request = request,
                    .target = target,
                    .features = features,
                    .vendor = machine.vendor,
                    .notes = std::move(choice->notes)};
  if (machine.vendor == Vendor::amd) {
    plan.ibs_filter =
        events::Pmu{machine, "ibs_op"}.field("swfilt").value_or(events::FormatField{}).bits;
  }
  if (machine.arch == "aarch64") plan.link_register = std::uint64_t{1} << 30;
  plan.return_address_on_stack = machine.arch == "x86_64";
  const auto max_stack = machine.files.read_integer("/proc/sys/kernel/perf_event_max_stack");
  if (max_stack > 0 && max_stack <= UINT16_MAX)
    plan.max_stack = static_cast<std::uint16_t>(*max_stack);
  return SamplingPlanner{std::move(plan), machine}.run(choice->groups);
}

}  // namespace perftally::sampling
