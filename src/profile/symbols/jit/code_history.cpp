#include "profile/symbols/jit/code_history.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace perftally::profile {

std::uint32_t CodeHistory::interval_at(std::uint64_t address) const {
  return static_cast<std::uint32_t>(std::ranges::upper_bound(boundaries_, address) -
                                    boundaries_.begin());
}

void CodeHistory::index() {
  if (std::exchange(indexed_, true)) return;
  std::ranges::stable_sort(loads_, {}, &Load::stamp);
  boundaries_.reserve(2 * loads_.size());
  for (const Load& load : loads_) boundaries_.insert(boundaries_.end(), {load.start, load.end});
  std::ranges::sort(boundaries_);
  boundaries_.erase(std::unique(boundaries_.begin(), boundaries_.end()), boundaries_.end());
  for (std::uint32_t number = 0; number < loads_.size(); ++number) {
    const std::uint32_t end = interval_at(loads_[number].end);
    for (std::uint32_t start = interval_at(loads_[number].start); start < end;) {
      const auto level = static_cast<std::size_t>(
          std::min(std::countr_zero(start), 31 - std::countl_zero(end - start)));
      if (level >= levels_.size()) levels_.resize(level + 1);
      levels_[level].emplace_back(start, number);
      start += 1U << level;
    }
  }
  for (auto& blocks : levels_) std::ranges::sort(blocks);
}

/// `last` is the latest load before `number`. `next` is the first from `number` on.
CodeHistory::Around CodeHistory::around_load(std::uint64_t address, std::size_t number) {
  Around found;
  const std::uint32_t interval = interval_at(address);
  for (std::size_t level = 0; level < levels_.size(); ++level) {
    const auto& blocks = levels_[level];
    if (blocks.empty()) continue;
    const std::uint32_t start = interval >> level << level;
    const auto later =
        std::ranges::lower_bound(blocks, std::pair{start, static_cast<std::uint32_t>(number)});
    if (later != blocks.end() && later->first == start &&
        (found.next == nullptr || &loads_[later->second] < found.next))
      found.next = &loads_[later->second];
    if (later != blocks.begin() && later[-1].first == start &&
        (found.last == nullptr || &loads_[later[-1].second] > found.last))
      found.last = &loads_[later[-1].second];
  }
  return found;
}

CodeHistory::Around CodeHistory::around(std::uint64_t address, std::uint64_t stamp) {
  index();
  const auto later = std::ranges::upper_bound(loads_, stamp, {}, &Load::stamp);
  return around_load(address, static_cast<std::size_t>(later - loads_.begin()));
}

std::vector<const CodeHistory::Load*> CodeHistory::all_at(std::uint64_t address, std::size_t most) {
  index();
  std::vector<const Load*> found;
  for (std::size_t before = loads_.size(); found.size() < most;) {
    const Load* load = around_load(address, before).last;
    if (load == nullptr) break;
    found.push_back(load);
    before = static_cast<std::size_t>(load - loads_.data());
  }
  return found;
}

bool CodeHistory::has_stamp(std::uint64_t stamp) {
  index();
  return std::ranges::binary_search(loads_, stamp, {}, &Load::stamp);
}

}  // namespace perftally::profile
