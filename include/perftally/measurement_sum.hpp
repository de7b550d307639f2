// Adds up the measurements of one event: over threads, CPUs, intervals, runs or files.
// It is installed for benchmark.hpp, and is not a documented interface.
#pragma once

#include <array>
#include <cstddef>
#include <perftally/count.hpp>

namespace perftally {

/// The sum has the weakest status of the parts that have a value, and the flags of all parts.
class PERFTALLY_API MeasurementSum {
 public:
  __extension__ using Wide = unsigned __int128;

  /// An unavailable part means that work went uncounted, so do not add a part in which nothing ran.
  void add(const Measurement& part);
  void add_flags(Flags flags) { flags_ |= flags; }

  /// The sum is flagged partial if some parts are unavailable. It is unavailable if all are (with
  /// the first part's reason), or if the value overflows. Its other numbers saturate at 64 bits.
  [[nodiscard]] Measurement total() const { return divided_by(1); }
  /// Like total(), but each number is the rounded mean of the parts that have a value.
  [[nodiscard]] Measurement mean() const { return divided_by(counted_parts_); }
  /// The sum of one of the parts' numbers, not limited to 64 bits.
  [[nodiscard]] Wide of(std::uint64_t Measurement::*number) const;

  [[nodiscard]] std::size_t counted_parts() const { return counted_parts_; }
  /// The first unavailable part, for callers that cannot use a partial sum.
  [[nodiscard]] const std::optional<Measurement>& first_missing() const { return first_missing_; }
  /// Whether the total value needs more than 64 bits.
  [[nodiscard]] bool overflowed() const;

 private:
  [[nodiscard]] Measurement divided_by(std::size_t divisor) const;

  std::array<Wide, 5> sums_{};  ///< One for each number of a Measurement.
  Status status_ = Status::exact;
  Flags flags_;
  std::size_t counted_parts_ = 0;
  std::optional<Measurement> first_missing_;
};

}  // namespace perftally
