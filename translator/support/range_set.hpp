// A set of addresses.
#pragma once

#include "translator/support/system.hpp"

namespace perftally::translator {

struct Range {
  Address start;
  Address end;

  [[nodiscard]] bool contains(Address address) const { return address >= start && address < end; }
  [[nodiscard]] bool overlaps(Range other) const { return start < other.end && other.start < end; }
};

class RangeSet {
 public:
  /// Takes room for as many ranges as a process can map, unless it has that already. That room lies
  /// among the program's memory, so when it is taken is part of the layout: see room_for_image.
  void reserve();
  void add(Range range);
  void remove(Range range);
  void clear() {
    size_ = gap_ = 0;
    torn_ = false;
  }
  /// Whether a change was left half done.
  [[nodiscard]] bool is_torn() const { return torn_; }

  [[nodiscard]] bool overlaps(Range range) const;
  /// Whether it holds `address`. Narrows `around` to where the answer is the same.
  bool holds(Address address, Range& around) const;

 private:
  /// How many boundaries lie at or below `address`: odd inside the set.
  [[nodiscard]] std::size_t rank(Address address) const;
  void assign(Range range, bool inside);

  bool grow(unsigned doublings, Address place);
  /// Ascending: a start, its end, the next start.
  [[nodiscard]] Address boundary(std::size_t index) const {
    return (grown_ != nullptr ? grown_ : first_)[index < gap_ ? index : index + capacity() - size_];
  }
  [[nodiscard]] std::size_t capacity() const { return first_capacity << doublings_; }

  static constexpr std::size_t first_capacity = 64;
  Address first_[first_capacity] = {};
  Address* grown_ = nullptr;
  unsigned doublings_ = 0;
  std::size_t size_ = 0;
  /// The free room lies before this boundary, where the last change was. A program maps one range
  /// next to the other, so few boundaries have to move.
  std::size_t gap_ = 0;
  bool torn_ = false;
};

}  // namespace perftally::translator
