#include "profile/hardware_details.hpp"

#include <algorithm>
#include <bit>
#include <tuple>

#include "profile/symbols/data_source.hpp"

namespace perftally::profile {
namespace {

/// Keeps only the ten leading bits, so that the size of a histogram is bounded.
std::uint64_t bucket_of(std::uint64_t latency) {
  const int dropped = std::max(64 - std::countl_zero(latency) - 10, 0);
  return latency >> dropped << dropped;
}

/// Shows "hitm" too: a line that another core modified costs far more than its cache level
/// suggests.
std::string words_for(std::uint64_t bits) {
  const DataSource source = decode_data_source(bits);
  std::string words = source.level;
  if (!source.operation.empty() && source.operation != "load")
    words = source.operation + (words.empty() ? "" : ": " + words);
  if ((bits & PERF_MEM_S(SNOOP, HITM)) != 0) words += words.empty() ? "hitm" : ", hitm";
  return words;
}

}  // namespace

void LatenciesBuilder::add(const perfdata::Sample& sample) {
  if (!sample.has(PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC)) return;
  Histogram*& known = by_bits_[sample.data_source];
  if (known == nullptr) known = &sources_[words_for(sample.data_source)];
  Histogram& histogram = *known;
  ++histogram.samples;
  if (sample.latency == 0) return;
  ++histogram.timed;
  histogram.sum += static_cast<double>(sample.latency);
  histogram.most = std::max(histogram.most, sample.latency);
  ++histogram.counts[bucket_of(sample.latency)];
}

std::uint64_t LatenciesBuilder::Histogram::percentile(std::uint64_t percent) const {
  std::uint64_t seen = 0;
  for (const auto& [latency, count] : counts) {
    seen += count;
    if (seen * 100 >= timed * percent) return latency;
  }
  return most;
}

std::vector<SourceLatency> LatenciesBuilder::finish() const {
  std::vector<SourceLatency> rows;
  for (const auto& [source, histogram] : sources_) {
    // With DWARF call graphs, perf records a data source even for events that have none.
    if (source.empty() && histogram.timed == 0) continue;
    rows.push_back({source.empty() ? "unknown" : source, histogram.samples});
    if (histogram.timed == 0) continue;
    rows.back().latency = {.sum = histogram.sum,
                           .mean = histogram.sum / static_cast<double>(histogram.timed),
                           .median = histogram.percentile(50),
                           .p90 = histogram.percentile(90),
                           .p99 = histogram.percentile(99),
                           .most = histogram.most};
  }
  std::ranges::stable_sort(rows, std::greater{}, [](const SourceLatency& row) {
    return std::pair{row.latency ? row.latency->sum : 0, row.samples};
  });
  return rows;
}

void BranchesBuilder::add(const perfdata::Sample& sample, Symbolizer& symbols) {
  for (const perfdata::Branch& branch : sample.branches) {
    if (branch.from == 0 && branch.to == 0) continue;  // An entry that the CPU had not filled.
    const CodeSite& from = symbols.site(sample, branch.from);
    const CodeSite& to = symbols.site(sample, branch.to);
    const std::uint32_t index = branch_ids_(from.id, to.id);
    if (index == branches_.size()) branches_.push_back({&from, &to});
    HotBranch& counted = branches_[index];
    ++counted.taken;
    if (branch.has_prediction()) ++counted.with_prediction;
    if (branch.mispredicted()) ++counted.mispredicted;
  }
}

std::vector<HotBranch> BranchesBuilder::finish() && {
  std::ranges::sort(branches_, {}, [](const HotBranch& branch) {
    return std::tuple{~branch.taken, branch.from->id, branch.to->id};
  });
  return std::move(branches_);
}

}  // namespace perftally::profile
