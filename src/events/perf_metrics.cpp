#include "events/perf_metrics.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <vector>

namespace perftally::events {
namespace {

/// Without the PERF_METRICS register, Linux returns the slots count for every field.
constexpr std::string_view lacks_register = ", as in a VM without the PERF_METRICS register";

/// The absolute tolerance: about the number of slots that starting and stopping a region takes.
constexpr double few_slots = 2048;

bool are_all_alike(const std::vector<double>& shares) {
  const auto [least, most] = std::ranges::minmax(shares);
  return least > few_slots && most - least <= most / 1000;
}

}  // namespace

std::optional<unsigned> perf_metrics_field(const Encoding& encoding) {
  const bool is_share =
      encoding.is_core() && !encoding.is_generic() && (encoding.config & 0xf8ff) == 0x8000;
  return is_share ? std::optional<unsigned>{encoding.config >> 8 & 7} : std::nullopt;
}

std::string PerfMetricsCounts::contradiction() const {
  std::vector<double> level_1;
  for (unsigned byte = 0; byte < topdown_level_1_nodes; ++byte) {
    if (shares[byte]) level_1.push_back(static_cast<double>(*shares[byte]));
  }
  const bool has_all = level_1.size() == topdown_level_1_nodes;
  const bool are_alike = level_1.size() > 1 && are_all_alike(level_1);
  if (!slots && has_all && are_alike)
    return fmt::format("the top-down shares are all the same{}", lacks_register);

  // Each field is rounded to 1/255, and the kernel adds up many such readings.
  const double sum = std::accumulate(level_1.begin(), level_1.end(), 0.0);
  const double whole = slots ? static_cast<double>(*slots) : sum;
  const double slack = whole * (scaled ? 0.25 : 0.05) + few_slots;
  if (sum > whole + slack || (has_all && sum < whole - slack)) {
    if (whole == 0) return "the top-down shares were counted, but no slots";
    return fmt::format("the top-down shares add up to {:.0f}% of the slots{}", 100 * sum / whole,
                       are_alike && sum > whole ? lacks_register : "");
  }
  for (unsigned byte = 0; byte < topdown_level_1_nodes; ++byte) {
    const auto& part = shares[byte + topdown_level_1_nodes];
    if (!part || !shares[byte] || (!slots && !has_all)) continue;
    if (static_cast<double>(*part) > static_cast<double>(*shares[byte]) + slack) {
      return fmt::format("{} is more than {}, of which it is a part",
                         perf_metrics_events[byte + topdown_level_1_nodes],
                         perf_metrics_events[byte]);
    }
  }
  return {};
}

}  // namespace perftally::events
