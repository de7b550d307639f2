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
  explicit OpenCalls(std::pmr::memory_resource* memory) : calls_(memory) {}

  [[nodiscard]] bool empty() const { return calls_.empty(); }
  Call& innermost() { return calls_.back(); }
  void push(const Call& call) { calls_.push_back(call); }

  /// Null if no open call has this serial.
  Call* find(std::uint64_t serial) {
    if (!empty() && innermost().serial == serial) return &innermost();
    const auto found = std::ranges::lower_bound(calls_, serial, {}, &Call::serial);
    return found != calls_.end() && found->serial == serial && !found->ended ? &*found : nullptr;
  }

  /// The innermost open call that `matches`, or null. Looks at no more than `limit` calls.
  template <class Predicate>
  Call* find_innermost(const Predicate& matches, std::size_t limit = SIZE_MAX) {
    for (auto call = calls_.rbegin(); call != calls_.rend() && limit-- > 0; ++call) {
      if (!call->ended && matches(*call)) return &*call;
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
    for (; !empty() && innermost().ended; --ended_) calls_.pop_back();
    if (ended_ > calls_.size() / 2)
      ended_ -= std::erase_if(calls_, [](const Call& one) { return one.ended; });
    if (empty() || innermost().serial < first_overlapping_) first_overlapping_ = UINT64_MAX;
    return overlap;
  }

 private:
  std::pmr::vector<Call> calls_;  ///< Sorted by serial. The last one has not ended.
  std::size_t ended_ = 0;
  // The open calls with serials in this range have overlapped a call that has ended.
  std::uint64_t first_overlapping_ = UINT64_MAX;
  std::uint64_t last_overlapping_ = 0;
};

}  // namespace perftally::counting
