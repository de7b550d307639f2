#include "run/usage_fallback.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace perftally::run {
namespace {

std::uint64_t cpu_time_ns(const rusage& usage) {
  const auto ns = [](const timeval& time) {
    return time.tv_sec * 1'000'000'000 + time.tv_usec * 1000;
  };
  return static_cast<std::uint64_t>(ns(usage.ru_utime) + ns(usage.ru_stime));
}

std::optional<std::uint64_t> from_usage(const events::Event& event, const rusage& usage) {
  if (event.modifiers.names_a_level()) return std::nullopt;
  const std::string& name = event.canonical;
  if (name == "task-clock" || name == "cpu-clock") return cpu_time_ns(usage);
  if (name == "page-faults") return usage.ru_minflt + usage.ru_majflt;
  if (name == "minor-faults") return usage.ru_minflt;
  if (name == "major-faults") return usage.ru_majflt;
  if (name == "context-switches") return usage.ru_nvcsw + usage.ru_nivcsw;
  return std::nullopt;
}

}  // namespace

void fall_back_on_usage(Report& report, const perf::Layout& layout, const rusage& usage) {
  std::vector<std::string> replaced;
  std::string reason;
  for (std::size_t index = 0; index < layout.events.size(); ++index) {
    const perf::OpenEvent& open = layout.events[index];
    const auto value = open.denied ? from_usage(open.event, usage) : std::nullopt;
    if (!value) continue;
    EventLabel label = *open.label;
    label.engine = Engine::rusage;
    report.total.counts[index] = {std::make_shared<const EventLabel>(std::move(label)),
                                  {.status = Status::counted,
                                   .flags = Flag::perturbed,
                                   .value = *value,
                                   .raw = *value,
                                   .enabled_ns = cpu_time_ns(usage),
                                   .running_ns = cpu_time_ns(usage)}};
    replaced.push_back(open.event.name);
    reason = open.traits.unavailable;
  }
  if (replaced.empty()) return;
  report.note(
      fmt::format("taken from the kernel's resource usage, which includes the launch: {} ({})",
                  join(replaced, ", "), reason));
}

}  // namespace perftally::run
