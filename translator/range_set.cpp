#include "translator/range_set.hpp"

#include "translator/memory.hpp"
#include "translator/process.hpp"

namespace perftally::translator {
namespace {

/// Twice what the default vm.max_map_count can need.
constexpr std::size_t capacity = 1 << 18;

}  // namespace

void RangeSet::add(Range range) { assign(range, true); }

void RangeSet::remove(Range range) {
  if (overlaps(range)) assign(range, false);
}

bool RangeSet::overlaps(Range range) const {
  if (range.start >= range.end) return false;
  const std::size_t first = rank(range.start);
  return first % 2 == 1 || (first < size_ && boundaries_[first] < range.end);
}

bool RangeSet::holds(Address address, Range& around) const {
  const std::size_t index = rank(address);
  if (index > 0 && boundaries_[index - 1] > around.start) around.start = boundaries_[index - 1];
  if (index < size_ && boundaries_[index] < around.end) around.end = boundaries_[index];
  return index % 2 == 1;
}

std::size_t RangeSet::rank(Address address) const {
  std::size_t low = 0;
  for (std::size_t high = size_; low < high;) {
    const std::size_t middle = (low + high) / 2;
    if (boundaries_[middle] <= address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

void RangeSet::assign(Range range, bool inside) {
  if (range.start >= range.end) return;
  if (boundaries_ == nullptr) boundaries_ = pointer<Address>(reserve(capacity * sizeof(Address)));
  if (size_ + 2 > capacity) give_up("the program has too many executable or shared mappings");
  const std::size_t below = range.start == 0 ? 0 : rank(range.start - 1);
  const std::size_t above = rank(range.end);
  const bool opens = (below % 2 == 1) != inside;
  const bool closes = (above % 2 == 1) != inside;
  const std::size_t rest = below + (opens ? 1 : 0) + (closes ? 1 : 0);
  __builtin_memmove(boundaries_ + rest, boundaries_ + above, (size_ - above) * sizeof(Address));
  size_ = rest + size_ - above;
  if (opens) boundaries_[below] = range.start;
  if (closes) boundaries_[rest - 1] = range.end;
}

}  // namespace perftally::translator
