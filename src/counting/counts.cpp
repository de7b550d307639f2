// Implements the public Counts and Metric.

#include <fmt/core.h>

#include <algorithm>
#include <ostream>
#include <perftally/perftally.hpp>

#include "base/text.hpp"
#include "counting/recorded_counts.hpp"
#include "counting/same_name.hpp"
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
      : counts_(std::move(counts)), metrics_(metrics) {
    labels_.reserve(counts_.size());
    for (const Count& count : counts_) labels_.push_back(count.label().get());
    labels = labels_;
  }
  [[nodiscard]] Count at(std::size_t index) const override { return counts_[index]; }
  [[nodiscard]] std::vector<metrics::Metric> derive(std::span<const Count> all) const override {
    return metrics_ != nullptr ? metrics_->evaluate_region(all) : std::vector<metrics::Metric>{};
  }

 private:
  std::vector<Count> counts_;
  std::vector<const EventLabel*> labels_;
  const metrics::MetricSet* metrics_;
};

Count not_asked_for(std::string_view event, std::string reason) {
  return {std::make_shared<const EventLabel>(EventLabel{.event = std::string{event}}),
          unavailable(std::move(reason))};
}

[[gnu::noinline]] Count listed_count(const detail::CountSource& source, std::size_t index) {
  return source.at(index);
}

[[gnu::always_inline]] inline Count count_of(const detail::CountSource& source, std::size_t index) {
  if (!source.is_recorded) return listed_count(source, index);
  return static_cast<const counting::RecordedCounts&>(source).at_quickly(index);
}

[[gnu::noinline]] Count no_such_index(std::size_t index, std::size_t size) {
  return not_asked_for("", fmt::format("there is no event {} among {}", index, size));
}

/// Finds an event in any letter case, or by the name of what was counted.
[[gnu::noinline]] Count find_loosely(const detail::CountSource* source, std::string_view event) {
  for (const auto name : {&EventLabel::event, &EventLabel::counted_as}) {
    for (std::size_t index = 0; source != nullptr && index < source->size(); ++index) {
      if (equal_ignoring_case(source->labels[index]->*name, trim(event))) return source->at(index);
    }
  }
  return not_asked_for(event, fmt::format("'{}' is not among the events that were opened", event));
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
  if (index < size()) return count_of(source(), index);
  return no_such_index(index, size());
}

Count Counts::operator[](std::string_view event) const {
  if (shared_ == nullptr) return find_loosely(nullptr, event);
  const detail::CountSource& all = source();
  for (std::size_t index = 0; index < all.size(); ++index) {
    if (counting::same_name(all.labels[index]->event, event)) return count_of(all, index);
  }
  return find_loosely(&all, event);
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
