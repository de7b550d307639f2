// The calls of named regions that are open on one thread. Most end in stack order, but calls in
// coroutines can end in any order.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory_resource>
#include <vector>

namespace perftally::counting {

/// Which of a call's counts are unreliable because calls did not nest.
enum class Overlap : std::uint8_t {
  none,
  exclusive,  ///< Calls inside it overlapped, so some of its own work may be counted as theirs.
  all,        ///< It overlapped another call, and neither contained the other.
};

/// `Call` needs a `serial`, which rises from call to call, and a bool `ended`.
template <class Call>
class OpenCalls {
 public:
  explicit OpenCalls(std::pmr::memory_resource* memory) : room_(16, memory) {}

  [[nodiscard]] bool empty() const { return end_ == room_.data(); }
  Call& innermost() { return end_[-1]; }

  [[nodiscard]] bool has_room() const { return end_ != std::to_address(room_.end()); }
  /// Needs has_room().
  void push(const Call& call) { *end_++ = call; }
  void make_room() {
    if (has_room()) return;
    const std::size_t size = room_.size();
    room_.resize(2 * size);
    end_ = room_.data() + size;
  }

  /// Whether no call has overlapped the innermost one. pop() can then end it.
  [[nodiscard]] bool innermost_nests() const {
    return ended_ == 0 && end_[-1].serial > last_overlapping_;
  }
  void pop() { --end_; }

  /// Null if no open call has this serial.
  Call* find(std::uint64_t serial) {
    if (!empty() && innermost().serial == serial) return &innermost();
    Call* const found = std::ranges::lower_bound(room_.data(), end_, serial, {}, &Call::serial);
    return found != end_ && found->serial == serial && !found->ended ? found : nullptr;
  }

  /// The innermost open call that `matches`, or null. Looks at no more than `limit` calls.
  template <class Predicate>
  Call* find_innermost(const Predicate& matches, std::size_t limit = SIZE_MAX) {
    for (Call* call = end_; call != room_.data() && limit-- > 0;) {
      --call;
      if (!call->ended && matches(*call)) return call;
    }
    return nullptr;
  }

  /// Takes amortised constant time, and invalidates all references to calls.
  Overlap end(Call& call) {
    if (&call != &innermost()) {
      first_overlapping_ = std::min(first_overlapping_, call.serial);
      last_overlapping_ = innermost().serial;
    }
    Overlap overlap = Overlap::none;
    if (call.serial <= last_overlapping_)
      overlap = call.serial >= first_overlapping_ ? Overlap::all : Overlap::exclusive;

    call.ended = true;
    ++ended_;
    for (; !empty() && innermost().ended; --ended_) pop();
    if (ended_ > static_cast<std::size_t>(end_ - room_.data()) / 2) {
      end_ = std::remove_if(room_.data(), end_, [](const Call& one) { return one.ended; });
      ended_ = 0;
    }
    if (empty() || innermost().serial < first_overlapping_) first_overlapping_ = UINT64_MAX;
    return overlap;
  }

 private:
  std::pmr::vector<Call> room_;
  Call* end_ = room_.data();  ///< The calls are sorted by serial. The last one has not ended.
  std::size_t ended_ = 0;
  // The open calls with serials in this range have overlapped a call that has ended.
  std::uint64_t first_overlapping_ = UINT64_MAX;
  std::uint64_t last_overlapping_ = 0;
};

}  // namespace perftally::counting
