#include <fmt/core.h>

#include <ostream>
#include <perftally/perftally.hpp>

#include "base/text.hpp"
#include "counting/count_source.hpp"
#include "text/tables/count_table.hpp"
#include "text/tables/metric_tree.hpp"

namespace perftally {
namespace {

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
    return metrics_ != nullptr ? metrics_->evaluate_region(all) : CountSource::derive(all);
  }

 private:
  std::vector<Count> counts_;
  const metrics::MetricSet* metrics_;
};

Count not_asked_for(std::string_view event, std::string reason) {
  return {std::make_shared<const EventLabel>(EventLabel{.event = std::string{event}}),
          unavailable(std::move(reason))};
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

std::string_view version() { return PERFTALLY_VERSION; }

}  // namespace perftally
