#include "engines/direct/task/disturbance.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace perftally::direct {
namespace {

/// The rest of the line that starts with `key`. The first line of `text` is not searched.
std::string_view line_after(std::string_view text, std::string_view key) {
  const std::size_t at = text.find(fmt::format("\n{}", key));
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + 1 + key.size());
  return trim(text.substr(0, text.find('\n')));
}

/// The last figure of the CPU's line. It needs CONFIG_SCHEDSTATS, but not kernel.sched_schedstats.
std::optional<std::uint64_t> arrivals_on(int cpu, const os::FileTree& files) {
  const std::string text = files.read("/proc/schedstat").value_or("");
  const auto figures = split(line_after(text, fmt::format("cpu{} ", cpu)), ' ');
  return figures.size() == 9 ? parse_unsigned(figures.back()) : std::nullopt;
}

}  // namespace

std::string note_on(Disturbance disturbance, int cpu) {
  const auto left = [&](const char* how) {
    return fmt::format("disturbed: the command {}, so others may have run on CPU {}", how, cpu);
  };
  switch (disturbance) {
    case Disturbance::moved:
      return fmt::format(
          "disturbed: the command moved, and only CPU {} was counted; fix: put "
          "taskset before perftally",
          cpu);
    case Disturbance::slept:
      return left("slept");
    case Disturbance::preempted:
      return left("was preempted");
    case Disturbance::company:
      return fmt::format("disturbed: another task ran on CPU {}", cpu);
    case Disturbance::unseen:
      return left("is not in /proc");
    case Disturbance::reprogrammed:
      return "disturbed: someone else reprogrammed a counter, or the core's other thread leaks "
             "into it";
    case Disturbance::overwritten:
      return "disturbed: a counter rose faster than it can, so someone wrote to it";
    case Disturbance::lapped:
      break;
  }
  return "disturbed: the tool was held up for so long that a counter may have gone round unseen";
}

SchedulerState SchedulerState::of(const tool::Child& child, int cpu, os::Processors& processors) {
  SchedulerState scheduler_state{.yet_to_start = !child.released(),
                                 .arrivals = arrivals_on(cpu, processors.files())};
  const std::string status =
      os::FileTree{}.read(fmt::format("/proc/{}/status", child.id())).value_or("");
  const auto sleeps = parse_unsigned(line_after(status, "voluntary_ctxt_switches:"));
  const auto preemptions = parse_unsigned(line_after(status, "nonvoluntary_ctxt_switches:"));
  if (!sleeps || !preemptions) return scheduler_state;

  const bool ended = child.has_ended();
  scheduler_state.seen = true;
  scheduler_state.pinned = processors.affinity(child.id()) == os::CpuList{cpu};
  scheduler_state.asleep =
      child.released() && !ended && !line_after(status, "State:").starts_with('R');
  // The kernel counts the exit as one more sleep.
  scheduler_state.sleeps = *sleeps - (ended && *sleeps > 0 ? 1 : 0);
  scheduler_state.preemptions = *preemptions;
  return scheduler_state;
}

std::optional<Disturbance> disturbance_between(const SchedulerState& before,
                                               const SchedulerState& after) {
  if (!before.seen || !after.seen) return Disturbance::unseen;
  if (!before.pinned || !after.pinned) return Disturbance::moved;
  if (before.asleep || after.asleep || after.sleeps > before.sleeps) return Disturbance::slept;
  if (after.preemptions > before.preemptions) return Disturbance::preempted;
  const std::uint64_t its_own = before.yet_to_start ? 1 : 0;
  if (before.arrivals && after.arrivals > *before.arrivals + its_own) return Disturbance::company;
  return std::nullopt;
}

}  // namespace perftally::direct
