#include "os/cpu_list.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <iterator>

#include "base/text.hpp"

namespace perftally::os {

std::optional<CpuList> parse_cpu_list(std::string_view text) {
  constexpr std::uint64_t highest_cpu = 65535;
  CpuList cpus;
  if (trim(text).empty()) return cpus;
  for (const std::string_view range : split(text, ',')) {
    const auto ends = split(range, '-');
    const auto first = parse_unsigned(trim(ends.front()), 10);
    const auto last = parse_unsigned(trim(ends.back()), 10);
    if (ends.size() > 2 || !first || !last || *first > *last || *last > highest_cpu) return {};
    for (auto cpu = *first; cpu <= *last; ++cpu) cpus.push_back(static_cast<int>(cpu));
  }
  std::ranges::sort(cpus);
  cpus.erase(std::unique(cpus.begin(), cpus.end()), cpus.end());
  return cpus;
}

std::string format_cpu_list(const CpuList& cpus) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < cpus.size(); first = ++last) {
    while (last + 1 < cpus.size() && cpus[last + 1] == cpus[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(cpus[first])
                                   : fmt::format("{}-{}", cpus[first], cpus[last]));
  }
  return join(ranges, ",");
}

CpuList intersect(const CpuList& a, const CpuList& b) {
  CpuList both;
  std::ranges::set_intersection(a, b, std::back_inserter(both));
  return both;
}

// One cpu_set_t holds 1,024 CPUs; kernels are built for up to 8,192.
using CpuMask = std::array<cpu_set_t, 8>;

CpuList affinity_of(pid_t thread) {
  CpuMask mask{};
  CpuList cpus;
  if (sched_getaffinity(thread, sizeof mask, mask.data()) != 0) return cpus;
  const auto count = static_cast<std::size_t>(CPU_COUNT_S(sizeof mask, mask.data()));
  for (std::size_t cpu = 0; cpus.size() < count; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(static_cast<int>(cpu));
  }
  return cpus;
}

int set_affinity_of(pid_t thread, const CpuList& cpus) {
  CpuMask mask{};
  for (const int cpu : cpus) CPU_SET_S(static_cast<std::size_t>(cpu), sizeof mask, mask.data());
  return sched_setaffinity(thread, sizeof mask, mask.data()) == 0 ? 0 : -errno;
}

}  // namespace perftally::os
