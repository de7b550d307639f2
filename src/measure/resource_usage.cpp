#include "measure/resource_usage.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "launch/environment/path_search.hpp"
#include "measure/exec_watch.hpp"

namespace perftally::tool {
namespace {

std::uint64_t to_ns(const timeval& time) {
  return static_cast<std::uint64_t>(time.tv_sec * 1'000'000'000 + time.tv_usec * 1000);
}

std::uint64_t cpu_time_ns(const rusage& usage) {
  return to_ns(usage.ru_utime) + to_ns(usage.ru_stime);
}

std::optional<std::uint64_t> from_usage(const CountedEvent& open, const rusage& usage) {
  if (open.event.modifiers.names_a_level() && !open.label->kernel_mode_denied) return std::nullopt;
  const std::string& name = open.event.canonical;
  if (name == "task-clock" || name == "cpu-clock") return cpu_time_ns(usage);
  if (name == "user_time") return to_ns(usage.ru_utime);
  if (name == "system_time") return to_ns(usage.ru_stime);
  if (name == "page-faults") return usage.ru_minflt + usage.ru_majflt;
  if (name == "minor-faults") return usage.ru_minflt;
  if (name == "major-faults") return usage.ru_majflt;
  if (name == "context-switches") return usage.ru_nvcsw + usage.ru_nivcsw;
  return std::nullopt;
}

Count without_counter(const CountedEvent& open, std::uint64_t value, std::uint64_t time_ns,
                      Flags flags) {
  EventLabel label{open.event.name, open.event.canonical, open.event.unit, open.event.scale,
                   Engine::rusage};
  return {std::make_shared<const EventLabel>(std::move(label)),
          {.status = Status::counted,
           .flags = flags,
           .value = value,
           .raw = value,
           .enabled_ns = time_ns,
           .running_ns = time_ns}};
}

/// Returns why the counts were withdrawn, if they were.
std::string check_for_lost_work(RunResult& result, const std::string& program,
                                const rusage& usage) {
  std::uint64_t enabled_ns = 0;
  for (const Count& count : result.total.counts) {
    if (count.engine() == Engine::perf) enabled_ns = std::max(enabled_ns, count.enabled_ns());
  }
  if (enabled_ns == 0) return {};
  // The margins are wide because no counter sees a launch or an exit. Those take a fifth of a tiny
  // process's time, and the kernel calls all of it user time if the process ends between two ticks.
  const bool command_lost = enabled_ns < cpu_time_ns(usage) / 4 && may_be_privileged(program);
  const bool some_lost = to_ns(usage.ru_utime) > enabled_ns + enabled_ns / 2 + 10'000'000;
  if (!command_lost && !some_lost) return {};

  const std::string reason = privileged_exec_reason;
  for (Count& count : result.total.counts) {
    if (!count.value() || count.engine() != Engine::perf) continue;
    count =
        command_lost ? Count{count.label(), unavailable(reason)} : with_flags(count, Flag::partial);
  }
  if (!command_lost)
    result.note(
        {"the command used more time than was counted: " + reason, NoteKind::uncounted_work});
  return command_lost ? reason : "";
}

}  // namespace

void apply_resource_usage(RunResult& result, const std::vector<CountedEvent>& events,
                          const std::string& program, const rusage& usage) {
  const std::string withdrawn = check_for_lost_work(result, program, usage);
  std::vector<std::string> replaced;
  std::string reason;
  for (std::size_t index = 0; index < events.size(); ++index) {
    const CountedEvent& open = events[index];
    const bool has_no_counter = open.event.encodings.empty();
    const auto value = from_usage(open, usage);
    if (!value || (!has_no_counter && !open.denied && withdrawn.empty())) continue;
    Count& count = result.total.counts[index];
    if (!has_no_counter) {
      replaced.push_back(open.event.name);
      reason = count.reason();
    }
    count = without_counter(open, *value, cpu_time_ns(usage), Flag::perturbed);
  }
  if (replaced.empty()) return;
  result.note(
      fmt::format("{}: taken from the kernel's resource usage, which includes the launch; {}",
                  join(replaced, ", "), reason));
}

void apply_elapsed_time(std::span<Count> counts, const std::vector<CountedEvent>& events,
                        std::uint64_t elapsed_ns) {
  for (std::size_t index = 0; index < counts.size(); ++index) {
    const CountedEvent& open = events[index];
    if (open.event.canonical == "duration_time")
      counts[index] = without_counter(open, elapsed_ns, elapsed_ns, {});
  }
}

}  // namespace perftally::tool
