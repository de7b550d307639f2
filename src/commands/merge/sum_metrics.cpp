#include "commands/merge/sum_metrics.hpp"

#include <algorithm>

#include "metrics/inference.hpp"

namespace perftally::tool {
namespace {

/// For each metric, whether its inputs all come from the same sources. Four ranks' instructions
/// over two ranks' cycles would be no IPC at all.
std::vector<bool> have_same_sources(const SummedSection& sums, const metrics::MetricSet& set,
                                    std::optional<std::uint64_t> elapsed_ns) {
  const std::vector<Count>& counts = sums.section.counts;
  std::map<std::vector<bool>, std::vector<std::size_t>> by_sources;
  std::vector<Count> visible;
  for (std::size_t index = 0; index < counts.size(); ++index) {
    std::vector<bool> has_value;
    for (const auto& value : sums.details[index].values) has_value.push_back(value.has_value());
    by_sources[std::move(has_value)].push_back(index);
    visible.push_back({counts[index].label(), {}});
  }
  std::vector<bool> holds(sums.section.metrics.size(), by_sources.size() == 1);
  if (by_sources.size() == 1) return holds;
  for (const auto& [sources, group] : by_sources) {
    for (const std::size_t index : group) visible[index] = counts[index];
    const std::vector<metrics::Metric> found = set.evaluate(visible, elapsed_ns);
    for (std::size_t index = 0; index < std::min(found.size(), holds.size()); ++index)
      holds[index] = holds[index] || found[index].value.has_value();
    for (const std::size_t index : group) visible[index] = {counts[index].label(), {}};
  }
  return holds;
}

}  // namespace

const metrics::MetricSet& SumMetrics::set_for(const SummedSection& sums) {
  // A CPU model's own formulas apply only if all the sources ran on that model.
  std::string id = sums.sources.empty() ? "" : sources_[sums.sources.front()].machine.id;
  for (const std::size_t source : sums.sources) {
    if (sources_[source].machine.id != id) id.clear();
  }
  const std::vector<Count>& counts = sums.section.counts;
  std::string key = id;
  for (const Count& count : counts)
    key += (count.value() > 0U ? "\n+" : count.value() ? "\n0" : "\n-") + count.counted_as();
  const auto [entry, is_new] = sets_.try_emplace(std::move(key));
  if (is_new)
    entry->second =
        metrics::MetricSet{metrics::events_of(counts), metrics::topdown_for(counts, id)};
  return entry->second;
}

void SumMetrics::derive(SummedSection& sums, std::optional<std::uint64_t> elapsed_ns) {
  const metrics::MetricSet& set = set_for(sums);
  sums.section.derive_metrics(set, elapsed_ns);
  const std::vector<bool> holds = have_same_sources(sums, set, elapsed_ns);
  for (std::size_t index = 0; index < holds.size(); ++index) {
    metrics::Metric& metric = sums.section.metrics[index];
    if (holds[index] || !metric.value) continue;
    metric.bottleneck = false;
    metric.above_threshold.reset();
    metric.value.reset();
    metric.status = Status::unavailable;
    metric.reason = "its inputs do not come from the same files";
  }
}

}  // namespace perftally::tool
