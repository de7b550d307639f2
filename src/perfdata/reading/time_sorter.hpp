// Puts records in the order of time. Each CPU has its own ring, and a recorder copies one ring
// after another, so a file is in order only piecewise.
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
  /// The record's body is aligned for words.
  using Sink = std::function<Result<void>(const Record& record, std::size_t event)>;

  explicit TimeSorter(Sink sink, std::size_t capacity = limits::pending_without_rounds)
      : sink_(std::move(sink)), capacity_(capacity) {}

  /// Keeps a copy. When the room is used up, the older half goes to the sink.
  Result<void> add(const Record& record, std::size_t event, std::uint64_t time);
  /// The recorder has been to every ring, so nothing can come that is older than the last round.
  Result<void> finish_round();
  Result<void> finish() { return release(UINT64_MAX); }
  void set_capacity(std::size_t bytes) { capacity_ = bytes; }

  /// The records that came after younger ones had been let go for lack of room.
  [[nodiscard]] std::uint64_t late() const { return late_; }

 private:
  struct Pending {
    std::uint64_t time;
    FilePosition position;
    std::uint32_t at;  ///< In `words_`.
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
  std::vector<Pending> pending_;  ///< In the order in which they came.
  std::vector<Due> due_;
  std::vector<Due> merged_;
  std::uint64_t latest_ = 0;
  std::uint64_t latest_of_last_round_ = 0;
  std::uint64_t forced_up_to_ = 0;
  std::uint64_t late_ = 0;
};

}  // namespace perftally::perfdata
