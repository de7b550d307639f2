#include "profile/symbols/code_history.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace perftally::profile {

std::string_view CodeHistory::add(Load load) {
  load.name = names_.emplace_back(load.name);
  return loads_.emplace_back(load).name;
}

void CodeHistory::index() {
  if (std::exchange(indexed_, true)) return;
  std::ranges::stable_sort(loads_, {}, &Load::stamp);
  for (std::size_t number = 0; number < loads_.size(); ++number) {
    const Load& load = loads_[number];
    for (std::uint64_t start = load.start; start < load.end;) {
      const int level = std::min(std::countr_zero(start), 63 - std::countl_zero(load.end - start));
      levels_[static_cast<std::size_t>(level)].emplace_back(start, number);
      start += std::uint64_t{1} << level;
    }
  }
  for (auto& blocks : levels_) std::ranges::sort(blocks);
}

/// `next` may be the load of that number itself.
CodeHistory::Around CodeHistory::around_load(std::uint64_t address, std::size_t number) {
  Around found;
  for (std::size_t level = 0; level < levels_.size(); ++level) {
    const auto& blocks = levels_[level];
    if (blocks.empty()) continue;
    const std::uint64_t start = address >> level << level;
    const auto later = std::ranges::lower_bound(blocks, std::pair{start, number});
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
