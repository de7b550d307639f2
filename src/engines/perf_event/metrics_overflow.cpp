#include "engines/perf_event/metrics_overflow.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"
#include "engines/perf_event/layout.hpp"
#include "events/planning/core_encoding.hpp"
#include "os/process_info.hpp"

namespace perftally::perf_event {
namespace {

/// The fix is commit a5f5e1238f4f, in 6.15. It did not apply to 5.15, 6.6 or 6.14, and 6.12.122
/// lacks it.
bool has_fix(std::string_view release) {
  const auto numbers = split(release.substr(0, release.find_first_not_of("0123456789.")), '.');
  if (numbers.size() < 2) return false;
  const auto number = [&](std::size_t at) { return parse_unsigned(numbers[at], 10).value_or(0); };
  return std::pair{number(0), number(1)} >= std::pair<std::uint64_t, std::uint64_t>{6, 15};
}

/// `line` is from /proc/PID/maps. A plain counter maps one page, and a ring buffer more.
bool is_ring(std::string_view line) {
  if (!line.ends_with("anon_inode:[perf_event]")) return false;
  const auto ends = split(line.substr(0, line.find(' ')), '-');
  const auto address = [](std::string_view text) { return parse_unsigned(text, 16).value_or(0); };
  return address(ends.back()) - address(ends.front()) > static_cast<std::uint64_t>(getpagesize());
}

}  // namespace

std::optional<std::string> metrics_overflow_warning(const events::Machine& machine,
                                                    std::string_view release) {
  const bool has_metrics = std::ranges::any_of(machine.core_pmus, [](const events::CorePmu& pmu) {
    return !pmu.atom && (pmu.counters & events::slots_counter) != 0;
  });
  if (machine.vendor != events::Vendor::intel || !has_metrics || has_fix(release)) {
    return std::nullopt;
  }
  return "beside precise (PEBS) sampling, Linux before 6.15 can lose an overflow of the top-down "
         "registers, and the shares of a long run are then wrong; fix: count and sample in "
         "separate runs, or use a newer kernel";
}

std::optional<std::string> metrics_overflow_warning(const events::Machine& machine) {
  return metrics_overflow_warning(machine,
                                  machine.files.read("/proc/sys/kernel/osrelease").value_or(""));
}

bool runs_under_a_sampler(const os::FileTree& files) {
  for (pid_t process = getpid(); process > 0;) {
    const std::string maps = files.read(fmt::format("/proc/{}/maps", process)).value_or("");
    if (std::ranges::any_of(split(maps, '\n'), is_ring)) return true;
    const auto status = os::thread_status(files, process);
    process = status ? status->parent : 0;
  }
  return false;
}

void warn_of_lost_overflows(events::Plan& plan, const events::Machine& machine) {
  if (std::ranges::none_of(plan.groups, has_topdown)) return;
  auto warning = metrics_overflow_warning(machine);
  if (warning && runs_under_a_sampler(machine.files)) plan.notes.push_back(std::move(*warning));
}

}  // namespace perftally::perf_event
