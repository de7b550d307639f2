#include "perfdata/reading/time_sorter.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace perftally::perfdata {
namespace {

std::size_t words_for(std::size_t bytes) { return (bytes + 7) / 8; }

}  // namespace

Result<void> TimeSorter::add(const Record& record, std::size_t event, std::uint64_t time) {
  if (bytes_held() + record.body.size() > capacity_) PERFTALLY_TRY(release_oldest());
  if (time < forced_up_to_) ++late_;
  latest_ = std::max(latest_, time);
  const std::size_t at = std::exchange(used_, used_ + words_for(record.body.size()));
  // Grow in small steps: resize() touches its pages, and only touched pages use memory.
  constexpr std::size_t step = 8192;
  if (used_ >= words_.size()) words_.resize((used_ / step + 1) * step);
  std::memcpy(&words_[at], record.body.data(), record.body.size());
  pending_.push_back({time, record.position, static_cast<std::uint32_t>(at),
                      static_cast<std::uint32_t>(event), record.type, record.misc,
                      static_cast<std::uint16_t>(record.body.size())});
  return {};
}

Result<void> TimeSorter::finish_round() {
  return release(std::exchange(latest_of_last_round_, latest_));
}

Result<void> TimeSorter::release_oldest() {
  while (bytes_held() > capacity_ / 4 * 3) {
    due_.clear();
    for (const Pending& pending : pending_) due_.push_back({pending.time, 0});
    const auto middle = due_.begin() + std::ssize(due_) / 2;
    std::ranges::nth_element(due_, middle, {}, &Due::time);
    forced_up_to_ = std::max(forced_up_to_, middle->time);
    PERFTALLY_TRY(release(middle->time));
  }
  return {};
}

/// Merges adjacent sorted runs until one is left. There is about one run for each CPU.
void TimeSorter::sort_due() {
  const auto earlier = [](const Due& a, const Due& b) { return a.time < b.time; };
  while (!std::ranges::is_sorted(due_, earlier)) {
    merged_.resize(due_.size());
    auto out = merged_.begin();
    for (auto first = due_.begin(); first != due_.end();) {
      const auto second = std::is_sorted_until(first, due_.end(), earlier);
      const auto end = std::is_sorted_until(second, due_.end(), earlier);
      out = std::merge(first, second, second, end, out, earlier);
      first = end;
    }
    due_.swap(merged_);
  }
}

Result<void> TimeSorter::release(std::uint64_t up_to) {
  due_.clear();
  for (std::size_t index = 0; index < pending_.size(); ++index) {
    if (pending_[index].time <= up_to) due_.push_back({pending_[index].time, index});
  }
  if (due_.empty()) return {};
  sort_due();
  for (std::size_t turn = 0; turn < due_.size(); ++turn) {
    // With many CPUs, there are more streams than the hardware prefetchers can follow.
    if (turn + 16 < due_.size()) {
      __builtin_prefetch(&pending_[due_[turn + 16].index]);
      const Pending& soon = pending_[due_[turn + 8].index];
      __builtin_prefetch(&words_[soon.at]);
      __builtin_prefetch(&words_[soon.at + soon.size / 8]);
    }
    const Pending& next = pending_[due_[turn].index];
    const std::string_view body{reinterpret_cast<const char*>(&words_[next.at]), next.size};
    if (auto sunk = sink_({next.type, next.misc, body, next.position}, next.event); !sunk) {
      keep_after(UINT64_MAX);
      return sunk;
    }
  }
  keep_after(up_to);
  return {};
}

void TimeSorter::keep_after(std::uint64_t time) {
  std::erase_if(pending_, [&](const Pending& pending) { return pending.time <= time; });
  used_ = 0;
  for (Pending& pending : pending_) {
    if (pending.at != used_) std::memmove(&words_[used_], &words_[pending.at], pending.size);
    pending.at = static_cast<std::uint32_t>(used_);
    used_ += words_for(pending.size);
  }
}

}  // namespace perftally::perfdata
