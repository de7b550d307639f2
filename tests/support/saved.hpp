// Looks things up in a saved result.
#pragma once

#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>

namespace perftally::testing {

using nlohmann::json;

/// The first object of `list` whose `key` is `wanted`.
inline json find(const json& list, const std::string& key, const json& wanted) {
  for (const json& item : list) {
    if (item.contains(key) && item[key] == wanted) return item;
  }
  throw std::runtime_error{"no " + key + " " + wanted.dump() + " in " + list.dump(1)};
}

inline json row(const json& saved, const std::string& event) {
  return find(saved.at("counts"), "event", event);
}

inline std::int64_t value(const json& saved, const std::string& event) {
  return row(saved, event).at("value");
}

/// An event's values over all rows that have one.
inline std::int64_t sum(const json& saved, const std::string& event) {
  std::int64_t total = 0;
  for (const json& one : saved.at("counts")) {
    if (one["event"] == event && !one["value"].is_null()) total += one["value"].get<std::int64_t>();
  }
  return total;
}

}  // namespace perftally::testing
