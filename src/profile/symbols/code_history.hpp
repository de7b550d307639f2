// The functions that a runtime has generated. It reuses addresses, so one may have had several.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <string>
#include <vector>

namespace perftally::profile {

class CodeHistory {
 public:
  struct Load {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::uint64_t stamp = 0;  ///< A time, or anything else that grows with time.
    std::string_view name;
  };
  /// The loads that cover an address: the last up to a stamp, and the first after it.
  struct Around {
    const Load* last = nullptr;
    const Load* next = nullptr;
  };

  /// Copies the name. Nothing may be added after the first question.
  std::string_view add(Load load);
  [[nodiscard]] std::size_t size() const { return loads_.size(); }

  Around around(std::uint64_t address, std::uint64_t stamp);
  /// The latest `most` that cover the address.
  std::vector<const Load*> all_at(std::uint64_t address, std::size_t most);
  bool has_stamp(std::uint64_t stamp);

 private:
  void index();
  Around around_load(std::uint64_t address, std::size_t number);

  std::deque<std::string> names_;
  std::vector<Load> loads_;
  bool indexed_ = false;
  /// Each load's range is cut into aligned blocks whose sizes are powers of two, as in a segment
  /// tree. Level N has the starts of the blocks of 2^N bytes with their loads' numbers, sorted. So
  /// a question takes one binary search a level, however often the address was reused.
  std::array<std::vector<std::pair<std::uint64_t, std::size_t>>, 64> levels_;
};

}  // namespace perftally::profile
