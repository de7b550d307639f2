// Implements the public Counts and Metric.

#include <fmt/core.h>

#include <algorithm>
#include <ostream>
#include <perftally/perftally.hpp>

#include "base/text.hpp"
#include "counting/count_source.hpp"
#include "text/tables/count_table.hpp"
#include "text/tables/metric_tree.hpp"

namespace perftally {

struct detail::MetricData {
  metrics::Metric derived;
  std::string unit;
  bool known = true;

  static const MetricData& of(const Metric& metric) { return *metric.data_; }
};

namespace {

/// Counts that are finished already, such as the totals of a named region.
class ListedCounts final : public detail::CountSource {
 public:
  ListedCounts(std::vector<Count> counts, const metrics::MetricSet* metrics)
      : counts_(std::move(counts)), metrics_(metrics) {}
  [[nodiscard]] std::size_t size() const override { return counts_.size(); }
  [[nodiscard]] const EventLabel& label(std::size_t index) const override {
    return *counts_[index].label();
  }
  [[nodiscard]] Count at(std::size_t index) const override { return counts_[index]; }
  [[nodiscard]] std::vector<metrics::Metric> derive(std::span<const Count> all) const override {
    return metrics_ != nullptr ? metrics_->evaluate_region(all) : std::vector<metrics::Metric>{};
  }

 private:
  std::vector<Count> counts_;
  const metrics::MetricSet* metrics_;
};

Count not_asked_for(std::string_view event, std::string reason) {
  return {std::make_shared<const EventLabel>(EventLabel{.event = std::string{event}}),
          unavailable(std::move(reason))};
}

Metric published(metrics::Metric metric, bool known = true) {
  const metrics::Definition& definition = *metric.definition;
  std::string unit = definition.unit.empty() && definition.percent ? "%" : definition.unit;
  return Metric{std::make_shared<const detail::MetricData>(
      detail::MetricData{std::move(metric), std::move(unit), known})};
}

/// Intel's metric names start with "tma_" and other vendors' do not. Either spelling finds both.
std::string stem(std::string_view name) {
  const std::string lower = lowercase(trim(name));
  return lower.substr(lower.starts_with("tma_") ? 4 : 0);
}

}  // namespace

Counts counting::to_counts(std::vector<Count> counts, const metrics::MetricSet* metrics) {
  return Counts{new ListedCounts{std::move(counts), metrics}};
}

void detail::destroy(const Shared* shared) noexcept {
  delete static_cast<const CountSource*>(shared);
}

const detail::CountSource& Counts::source() const {
  return static_cast<const detail::CountSource&>(*shared_);
}

std::size_t Counts::size() const { return shared_ != nullptr ? source().size() : 0; }

Count Counts::at(std::size_t index) const {
  if (index < size()) return source().at(index);
  return not_asked_for("", fmt::format("there is no event {} among {}", index, size()));
}

Count Counts::operator[](std::string_view event) const {
  const auto find = [&](const auto& matches) {
    std::size_t index = 0;
    while (index < size() && !matches(source().label(index))) ++index;
    return index;
  };
  std::size_t index = find([&](const EventLabel& label) { return label.event == event; });
  for (const auto name : {&EventLabel::event, &EventLabel::counted_as}) {
    if (index < size()) break;
    index = find(
        [&](const EventLabel& label) { return equal_ignoring_case(label.*name, trim(event)); });
  }
  if (index < size()) return source().at(index);
  return not_asked_for(event, fmt::format("'{}' is not among the events that were opened", event));
}

std::ostream& Counts::print(std::ostream& out, std::optional<double> elements) const {
  const std::vector<Count> all(begin(), end());
  if (all.empty()) return out;
  const auto derived = source().derive(all);
  return out << format_counts(all, derived, {.per = elements}) << format_metrics(derived, "  ");
}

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

std::vector<Metric> Counts::metrics() const {
  std::vector<Metric> asked_for;
  if (size() == 0) return asked_for;
  for (metrics::Metric& metric : source().derive(std::vector<Count>(begin(), end()))) {
    if (metric.requested) asked_for.push_back(published(std::move(metric)));
  }
  return asked_for;
}

Metric Counts::metric(std::string_view name) const {
  std::vector<metrics::Metric> all;
  if (size() > 0) all = source().derive(std::vector<Count>(begin(), end()));
  std::erase_if(all, [wanted = stem(name)](const auto& one) { return stem(one.name) != wanted; });
  const auto known =
      std::ranges::find_if(all, [](const auto& one) { return one.value.has_value(); });
  if (!all.empty()) return published(std::move(known != all.end() ? *known : all.front()));
  return published({.name = std::string{name},
                    .definition = std::make_shared<const metrics::Definition>(),
                    .reason = fmt::format("'{}' is not among the metrics that were opened", name)},
                   false);
}

std::string_view version() { return PERFTALLY_VERSION; }

}  // namespace perftally
