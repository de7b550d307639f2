// Implements the public Metric, and the look-up of metrics in a Counts.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "counting/count_source.hpp"

namespace perftally {

struct detail::MetricData {
  metrics::Metric derived;
  std::string unit;
  bool known = true;

  static const MetricData& of(const Metric& metric) { return *metric.data_; }
};

namespace {

Metric published(metrics::Metric metric, bool known = true) {
  const metrics::Definition& definition = *metric.definition;
  std::string unit = definition.unit.empty() && definition.percent ? "%" : definition.unit;
  return Metric{std::make_shared<const detail::MetricData>(
      detail::MetricData{std::move(metric), std::move(unit), known})};
}

/// Intel's names start with "tma_" and the others' do not. Either spelling finds both.
std::string stem(std::string_view name) {
  const std::string lower = lowercase(trim(name));
  return lower.substr(lower.starts_with("tma_") ? 4 : 0);
}

}  // namespace

const std::string& Metric::name() const { return data_->derived.name; }
std::optional<double> Metric::value() const { return data_->derived.value; }
const std::string& Metric::unit() const { return data_->unit; }
Status Metric::status() const { return data_->derived.status; }
Flags Metric::flags() const { return data_->derived.flags; }
const std::string& Metric::reason() const { return data_->derived.reason; }
int Metric::level() const { return data_->derived.definition->level; }
const std::string& Metric::parent() const { return data_->derived.definition->parent; }
bool Metric::is_bottleneck() const { return data_->derived.bottleneck; }
const std::string& Metric::core_type() const { return data_->derived.definition->pmu; }

bool counting::is_known(const Metric& metric) { return detail::MetricData::of(metric).known; }

std::vector<metrics::Metric> detail::CountSource::derive_all() const {
  std::vector<Count> all;
  all.reserve(size());
  while (all.size() < size()) all.push_back(at(all.size()));
  return derive(all);
}

std::vector<Metric> Counts::metrics() const {
  std::vector<Metric> asked_for;
  if (size() == 0) return asked_for;
  for (metrics::Metric& metric : source().derive_all()) {
    if (metric.requested) asked_for.push_back(published(std::move(metric)));
  }
  return asked_for;
}

Metric Counts::metric(std::string_view name) const {
  std::vector<metrics::Metric> all;
  if (size() > 0) all = source().derive_all();
  std::erase_if(all, [wanted = stem(name)](const auto& one) { return stem(one.name) != wanted; });
  const auto known =
      std::ranges::find_if(all, [](const auto& one) { return one.value.has_value(); });
  if (!all.empty()) return published(std::move(known != all.end() ? *known : all.front()));
  return published({.name = std::string{name},
                    .definition = std::make_shared<const metrics::Definition>(),
                    .reason = fmt::format("'{}' is not among the metrics that were opened", name)},
                   false);
}

}  // namespace perftally
