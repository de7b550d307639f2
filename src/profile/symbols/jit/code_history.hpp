// Records which JIT-compiled function occupied which addresses, and when. Runtimes reuse memory, so
// one address can belong to several functions over time.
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
    std::uint64_t stamp = 0;  ///< A time, or any other number that grows with time.
    std::string_view name;
  };
  /// Two loads that cover an address: the last load up to a given stamp, and the first after it.
  struct Around {
    const Load* last = nullptr;
    const Load* next = nullptr;
  };

  /// Returns a copy of `name` that lives as long as this history.
  std::string_view keep(std::string_view name) { return names_.emplace_front(name); }
  /// Does not copy the name. All loads must be added before the first lookup.
  void add(const Load& load) { loads_.push_back(load); }
  [[nodiscard]] std::size_t size() const { return loads_.size(); }

  Around around(std::uint64_t address, std::uint64_t stamp);
  /// At most `most` of the loads that cover the address, latest first.
  std::vector<const Load*> all_at(std::uint64_t address, std::size_t most);
  bool has_stamp(std::uint64_t stamp);

 private:
  void index();
  /// The number of the interval that contains `address`. Interval 0 is below the first boundary.
  [[nodiscard]] std::uint32_t interval_at(std::uint64_t address) const;
  Around around_load(std::uint64_t address, std::size_t number);

  std::forward_list<std::string> names_;
  std::vector<Load> loads_;
  bool indexed_ = false;
  /// The start and end of every load, sorted. Two adjacent boundaries enclose one "interval".
  std::vector<std::uint64_t> boundaries_;
  /// As in a segment tree, each load's intervals are split into aligned blocks of 2^N intervals.
  /// Level N lists its blocks as sorted pairs of first interval and load number. A lookup therefore
  /// takes one binary search for each level, however often the address was reused.
  std::vector<std::vector<std::pair<std::uint32_t, std::uint32_t>>> levels_;
};

}  // namespace perftally::profile
