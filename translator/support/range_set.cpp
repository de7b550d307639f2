#include "translator/support/range_set.hpp"

#include <sys/mman.h>

#include <atomic>
#include <utility>

#include "translator/support/memory.hpp"

namespace perftally::translator {

void RangeSet::add(Range range) { assign(range, true); }

void RangeSet::remove(Range range) {
  if (overlaps(range)) assign(range, false);
}

bool RangeSet::overlaps(Range range) const {
  if (range.start >= range.end) return false;
  const std::size_t first = rank(range.start);
  return first % 2 == 1 || (first < size_ && boundary(first) < range.end);
}

bool RangeSet::holds(Address address, Range& around) const {
  const std::size_t index = rank(address);
  if (index > 0 && boundary(index - 1) > around.start) around.start = boundary(index - 1);
  if (index < size_ && boundary(index) < around.end) around.end = boundary(index);
  return index % 2 == 1;
}

std::size_t RangeSet::rank(Address address) const {
  return first_index_where(size_, [&](std::size_t index) { return boundary(index) > address; });
}

void RangeSet::reserve() {
  constexpr unsigned enough = 12;  // Twice what the default vm.max_map_count can need.
  if (doublings_ < enough && grow(enough - doublings_, 0))
    list_as_reserved({address_of(grown_), address_of(grown_ + capacity())});
}

bool RangeSet::grow(unsigned doublings, Address place) {
  const std::size_t bytes = capacity() * sizeof(Address);
  auto* larger = pointer<Address>(map_anonymous(bytes << doublings, PROT_READ | PROT_WRITE, place));
  if (larger == nullptr) return false;
  for (std::size_t index = 0; index < size_; ++index) larger[index] = boundary(index);
  if (Address* old = std::exchange(grown_, larger)) sys(SYS_munmap, old, bytes);
  gap_ = size_;
  doublings_ += doublings;
  return true;
}

void RangeSet::assign(Range range, bool inside) {
  if (range.start >= range.end) return;
  if (size_ + 2 > capacity() && !grow(1, place_apart(2 * capacity() * sizeof(Address))))
    return stop_for_memory();
  Address* const items = grown_ != nullptr ? grown_ : first_;
  const std::size_t below = range.start == 0 ? 0 : rank(range.start - 1);
  const std::size_t above = rank(range.end);
  const bool opens = (below % 2 == 1) != inside;
  const bool closes = (above % 2 == 1) != inside;
  torn_ = true;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  const std::size_t room = capacity() - size_;
  for (; gap_ > above; --gap_) items[gap_ - 1 + room] = items[gap_ - 1];
  for (; gap_ < below; ++gap_) items[gap_] = items[gap_ + room];
  gap_ = below;  // The gap now swallows the boundaries within the range.
  if (opens) items[gap_++] = range.start;
  if (closes) items[gap_++] = range.end;
  size_ = gap_ + size_ - above;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  torn_ = false;
}

}  // namespace perftally::translator
