// What the JSON renderers share.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "run/report.hpp"

namespace perftally::render {

using Json = nlohmann::ordered_json;

/// Commands and thread names need not be UTF-8; bytes that are not become U+FFFD.
inline std::string dump(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + '\n';
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json(nullptr);
}

inline Json machine_json(const run::MachineReport& machine) {
  return {{"arch", machine.arch}, {"cpu", machine.cpu}, {"kernel", machine.kernel}};
}

}  // namespace perftally::render
