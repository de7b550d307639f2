// Metric: a figure that is derived from counts, such as instructions per cycle or a top-down share.
#pragma once

#include <perftally/export.h>

#include <memory>
#include <optional>
#include <perftally/count.hpp>
#include <string>
#include <utility>

namespace perftally {

namespace detail {
struct MetricData;
}

/// Cheap to copy, and valid after its Counts is gone.
class PERFTALLY_API Metric {
 public:
  explicit Metric(std::shared_ptr<const detail::MetricData> data) : data_(std::move(data)) {}

  [[nodiscard]] const std::string& name() const;
  /// In unit(): 41.5 for a top-down share of 41.5%. Empty when the status is `unavailable`.
  [[nodiscard]] std::optional<double> value() const;
  [[nodiscard]] const std::string& unit() const;

  /// The least reliable status among the counts that it is derived from, and all of their flags.
  [[nodiscard]] Status status() const;
  [[nodiscard]] Flags flags() const;
  /// Why it is unavailable, and how to fix that.
  [[nodiscard]] const std::string& reason() const;

  /// Its level in the top-down tree, from 1. Any other metric has 0.
  [[nodiscard]] int level() const;
  /// The name of its parent in the top-down tree. Empty at level 1.
  [[nodiscard]] const std::string& parent() const;
  /// Whether it is the main bottleneck in the top-down tree, or an ancestor of that.
  [[nodiscard]] bool is_bottleneck() const;
  /// On a hybrid CPU, the type of core that it is for: "cpu_core" or "cpu_atom".
  [[nodiscard]] const std::string& core_type() const;

 private:
  friend struct detail::MetricData;
  std::shared_ptr<const detail::MetricData> data_;
};

}  // namespace perftally
