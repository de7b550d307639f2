// The result of measuring a region: a count for each event, and the metrics derived from them.
#pragma once

#include <perftally/export.h>

#include <atomic>
#include <cstddef>
#include <iosfwd>
#include <iterator>
#include <optional>
#include <perftally/count.hpp>
#include <perftally/metric.hpp>
#include <string_view>
#include <utility>
#include <vector>

namespace perftally {

namespace detail {

/// The reference count of the data behind a Counts. A shared_ptr would add a fifth to the cost of a
/// region.
struct Shared {
  mutable std::atomic<std::size_t> holders{1};
};
class CountSource;
PERFTALLY_API void destroy(const Shared* shared) noexcept;

}  // namespace detail

class Figures;

/// The counts of one region. Cheap to copy, safe to share between threads, and valid after its
/// Counters is gone.
class PERFTALLY_API Counts {
 public:
  class Iterator;

  Counts() = default;
  /// Takes over one reference to `shared`.
  explicit Counts(const detail::Shared* shared) noexcept : shared_(shared) {}
  Counts(const Counts& other) noexcept : shared_(other.shared_) {
    if (shared_ != nullptr) shared_->holders.fetch_add(1, std::memory_order_relaxed);
  }
  Counts(Counts&& other) noexcept : shared_(std::exchange(other.shared_, nullptr)) {}
  Counts& operator=(Counts other) noexcept {
    std::swap(shared_, other.shared_);
    return *this;
  }
  ~Counts() {
    if (shared_ != nullptr && shared_->holders.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      detail::destroy(shared_);
    }
  }

  /// The count of an event, by the name that was given to open(), in any letter case. For any other
  /// name, returns an unavailable count that says so.
  Count operator[](std::string_view event) const;
  /// The counts in the order of the list that was given to open().
  [[nodiscard]] Count at(std::size_t index) const;
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] Iterator begin() const;
  [[nodiscard]] Iterator end() const;

  /// A metric that was asked for, or a ratio of the events, such as "ipc". Letter case and Intel's
  /// prefix "tma_" do not matter. For any other name, returns an unavailable metric that says so.
  [[nodiscard]] Metric metric(std::string_view name) const;
  /// The metrics that were asked for. In the top-down tree, a parent comes before its children.
  [[nodiscard]] std::vector<Metric> metrics() const;

  /// The same counts, divided by the number of elements that the region worked on.
  [[nodiscard]] Figures per(double elements) const;

 private:
  friend std::ostream& operator<<(std::ostream& out, const Counts& counts);
  friend std::ostream& operator<<(std::ostream& out, const Figures& figures);
  std::ostream& print(std::ostream& out, std::optional<double> elements) const;

  [[nodiscard]] const detail::CountSource& source() const;

  const detail::Shared* shared_ = nullptr;
};

class Counts::Iterator {
 public:
  using iterator_category = std::input_iterator_tag;
  using value_type = Count;
  using difference_type = std::ptrdiff_t;
  using reference = Count;
  using pointer = void;

  Iterator() = default;
  Iterator(const Counts* counts, std::size_t index) : counts_(counts), index_(index) {}

  Count operator*() const { return counts_->at(index_); }
  Iterator& operator++() { return ++index_, *this; }
  Iterator operator++(int) { return {counts_, index_++}; }
  friend bool operator==(const Iterator&, const Iterator&) = default;

 private:
  const Counts* counts_ = nullptr;
  std::size_t index_ = 0;
};

/// A count divided by a number of elements, such as instructions per key.
class Figure {
 public:
  Figure(Count count, double elements) : count_(std::move(count)), elements_(elements) {}

  /// In the count's unit. Empty when the count is unavailable, or there were no elements.
  [[nodiscard]] std::optional<double> value() const { return count_.per(elements_); }
  [[nodiscard]] const Count& count() const { return count_; }

 private:
  Count count_;
  double elements_;
};

/// The result of Counts::per().
class Figures {
 public:
  Figures(Counts counts, double elements) : counts_(std::move(counts)), elements_(elements) {}

  Figure operator[](std::string_view event) const { return {counts_[event], elements_}; }
  [[nodiscard]] const Counts& counts() const { return counts_; }
  [[nodiscard]] double elements() const { return elements_; }

 private:
  Counts counts_;
  double elements_;
};

inline Counts::Iterator Counts::begin() const { return {this, 0}; }
inline Counts::Iterator Counts::end() const { return {this, size()}; }
inline Figures Counts::per(double elements) const { return {*this, elements}; }

/// Prints a table with one line for each event, including its ratios and flags. The metrics that
/// were asked for follow, with top-down as a tree that marks the bottleneck.
inline std::ostream& operator<<(std::ostream& out, const Counts& counts) {
  return counts.print(out, std::nullopt);
}
inline std::ostream& operator<<(std::ostream& out, const Figures& figures) {
  return figures.counts().print(out, figures.elements());
}

}  // namespace perftally
