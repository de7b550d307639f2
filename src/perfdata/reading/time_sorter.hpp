// Sorts records by time. Each CPU has its own ring buffer, and a recorder copies the rings one
// after another. A pass over all the rings is a "round".
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "base/result.hpp"
#include "perfdata/field_reader.hpp"
#include "perfdata/limits.hpp"

namespace perftally::perfdata {

class TimeSorter {
 public:
  /// Receives the records in time order. Each record's body is aligned to 8 bytes.
  using Sink = std::function<Result<void>(const Record& record, std::size_t event)>;

  explicit TimeSorter(Sink sink, std::size_t capacity = limits::pending_without_rounds)
      : sink_(std::move(sink)), capacity_(capacity) {}

  /// Stores a copy. When the capacity is used up, the older half is released to the sink.
  Result<void> add(const Record& record, std::size_t event, std::uint64_t time);
  /// Releases the records up to the previous round's latest time, since none older can follow.
  Result<void> finish_round();
  Result<void> finish() { return release(UINT64_MAX); }
  void set_capacity(std::size_t bytes) { capacity_ = bytes; }

  /// How many records arrived after newer ones had been released for lack of capacity.
  [[nodiscard]] std::uint64_t late() const { return late_; }

 private:
  struct Pending {
    std::uint64_t time;
    FilePosition position;
    std::uint32_t at;  ///< The index of the body in `words_`.
    std::uint32_t event;
    std::uint32_t type;
    std::uint16_t misc;
    std::uint16_t size;
  };
  struct Due {
    std::uint64_t time;
    std::size_t index;
  };

  [[nodiscard]] std::size_t bytes_held() const {
    return used_ * 8 + pending_.size() * (sizeof(Pending) + 2 * sizeof(Due));
  }
  Result<void> release_oldest();
  Result<void> release(std::uint64_t up_to);
  void sort_due();
  void keep_after(std::uint64_t time);

  Sink sink_;
  std::size_t capacity_;
  std::vector<std::uint64_t> words_;
  std::size_t used_ = 0;
  std::vector<Pending> pending_;  ///< In order of arrival.
  std::vector<Due> due_;
  std::vector<Due> merged_;
  std::uint64_t latest_ = 0;
  std::uint64_t latest_of_last_round_ = 0;
  std::uint64_t forced_up_to_ = 0;
  std::uint64_t late_ = 0;
};

}  // namespace perftally::perfdata
