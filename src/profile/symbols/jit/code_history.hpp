// The functions that a runtime has generated. It reuses addresses, so one may have had several.
#pragma once

#include <cstdint>
#include <forward_list>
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

  /// A copy that lives as long as this history.
  std::string_view keep(std::string_view name) { return names_.emplace_front(name); }
  /// Does not copy the name. Nothing may be added after the first question.
  void add(const Load& load) { loads_.push_back(load); }
  [[nodiscard]] std::size_t size() const { return loads_.size(); }

  Around around(std::uint64_t address, std::uint64_t stamp);
  /// The latest `most` that cover the address.
  std::vector<const Load*> all_at(std::uint64_t address, std::size_t most);
  bool has_stamp(std::uint64_t stamp);

 private:
  void index();
  /// 0 lies below the first border.
  [[nodiscard]] std::uint32_t interval_at(std::uint64_t address) const;
  Around around_load(std::uint64_t address, std::size_t number);

  std::forward_list<std::string> names_;
  std::vector<Load> loads_;
  bool indexed_ = false;
  /// Every start and end, sorted. The addresses between two neighbours are one piece.
  std::vector<std::uint64_t> boundaries_;
  /// Each load's pieces are cut into aligned blocks whose sizes are powers of two, as in a segment
  /// tree. Level N has the first pieces of the blocks of 2^N with their loads' numbers, sorted. So
  /// a question takes one binary search a level, however often the address was reused.
  std::vector<std::vector<std::pair<std::uint32_t, std::uint32_t>>> levels_;
};

}  // namespace perftally::profile
