// A set of addresses, stored as the sorted boundaries of its ranges in a gap buffer.
#pragma once

#include "translator/support/system.hpp"

namespace perftally::translator {

struct Range {
  Address start;
  Address end;

  [[nodiscard]] bool contains(Address address) const { return address >= start && address < end; }
  [[nodiscard]] bool overlaps(Range other) const { return start < other.end && other.start < end; }
};

/// Binary search: the first index below `size` for which `test` is true, or else `size`.
template <class Test>
std::size_t first_index_where(std::size_t size, Test test) {
  std::size_t low = 0;
  for (std::size_t high = size; low < high;) {
    const std::size_t middle = (low + high) / 2;
    test(middle) ? high = middle : low = middle + 1;
  }
  return low;
}

class RangeSet {
 public:
  /// Allocates room for as many ranges as a process can map. That memory lies among the program's,
  /// so making this call at another time moves the program's addresses: see room_for_image.
  void reserve();
  void add(Range range);
  void remove(Range range);
  void clear() {
    size_ = gap_ = 0;
    torn_ = false;
  }
  /// Whether a thread was killed in the middle of a change.
  [[nodiscard]] bool is_torn() const { return torn_; }

  [[nodiscard]] bool overlaps(Range range) const;
  /// Whether the set holds `address`. Narrows `around` to the addresses with the same answer.
  bool holds(Address address, Range& around) const;

 private:
  /// How many boundaries lie at or below `address`: odd inside the set.
  [[nodiscard]] std::size_t rank(Address address) const;
  void assign(Range range, bool inside);

  bool grow(unsigned doublings, Address place);
  /// Boundaries ascend: a range's start, its end, the next range's start, and so on.
  [[nodiscard]] Address boundary(std::size_t index) const {
    return (grown_ != nullptr ? grown_ : first_)[index < gap_ ? index : index + capacity() - size_];
  }
  [[nodiscard]] std::size_t capacity() const { return first_capacity << doublings_; }

  static constexpr std::size_t first_capacity = 64;
  Address first_[first_capacity] = {};
  Address* grown_ = nullptr;
  unsigned doublings_ = 0;
  std::size_t size_ = 0;
  /// The index of the boundary after the gap, where the last change was. Programs map one range
  /// next to another, so few boundaries have to move.
  std::size_t gap_ = 0;
  bool torn_ = false;
};

}  // namespace perftally::translator
