// A sorted list of address ranges that do not overlap, each with a value.
#pragma once

#include "translator/support/memory.hpp"
#include "translator/support/range_set.hpp"

namespace perftally::translator {

/// A gap buffer: the free slots lie at the last change, as programs map one range next to another.
/// Ranges get cut, so a value must not depend on where its range starts.
template <class Value>
class RangeTable {
 public:
  struct Entry {
    Range range;
    Value value;
  };

  /// Valid until the next change.
  [[nodiscard]] const Entry* find(Address address) const {
    const std::size_t index = first_ending_after(address);
    return index < size() && at(index).range.start <= address ? &at(index) : nullptr;
  }

  [[nodiscard]] bool overlaps(Range range) const {
    const std::size_t index = first_ending_after(range.start);
    return index < size() && at(index).range.start < range.end;
  }

  void remove(Range range) {
    if (range.start < range.end && overlaps(range)) open_gap(range);
  }

  /// A full table is emptied first, so use it only as a cache.
  void assign(const Locked& lock, Range range, Value value) {
    if (entries_ == nullptr)
      entries_ = pointer<Entry>(reserve_apart(lock, capacity * sizeof(Entry)));
    open_gap(range);
    entries_[below_++] = {range, value};
  }

 private:
  static constexpr std::size_t capacity = 1 << 17;

  [[nodiscard]] std::size_t size() const { return below_ + above_; }
  [[nodiscard]] Entry& at(std::size_t index) const {
    return entries_[index < below_ ? index : index + capacity - size()];
  }

  [[nodiscard]] std::size_t first_ending_after(Address address) const {
    return first_index_where(size(), [&](auto index) { return at(index).range.end > address; });
  }

  /// Cuts the range out, and leaves the gap in its place.
  void open_gap(Range range) {
    if (size() + 2 > capacity) below_ = above_ = 0;
    const std::size_t first = first_ending_after(range.start);
    while (below_ > first) entries_[capacity - ++above_] = entries_[--below_];
    while (below_ < first) entries_[below_++] = entries_[capacity - above_--];
    for (; above_ != 0; --above_) {
      Entry& next = entries_[capacity - above_];
      if (next.range.start >= range.end) break;
      if (next.range.start < range.start)
        entries_[below_++] = {{next.range.start, range.start}, next.value};
      next.range.start = range.end;
      if (next.range.end > range.end) break;
    }
  }

  Entry* entries_ = nullptr;
  std::size_t below_ = 0;  ///< The number of entries before the gap.
  std::size_t above_ = 0;  ///< The number after the gap.
};

}  // namespace perftally::translator
