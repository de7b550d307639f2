// perf's generic cache events: a cache, an operation and a result, as in "LLC-load-misses".
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace perftally::events {

struct CacheEvent {
  std::string name;
  std::uint64_t config = 0;
  std::string description;
};

/// `name` is in lower case, in any of the spellings that perf takes.
std::optional<CacheEvent> find_cache_event(std::string_view name);
std::vector<CacheEvent> cache_events();

}  // namespace perftally::events
