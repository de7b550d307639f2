// Writes the parts of a result as JSON, for the commands that print or save results.
#pragma once

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "results/saved_result.hpp"

namespace perftally::tool {

using Json = nlohmann::ordered_json;

/// Commands and thread names need not be UTF-8; bytes that are not become U+FFFD.
inline std::string dump(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + '\n';
}

/// Appends a list to the text of an object from dump(), unless `items` is empty. It converts one
/// item at a time, because a long list as a Json tree takes several times the memory of its text.
template <class Items, class ToJson>
void append_list(std::string& object, std::string_view key, const Items& items,
                 const ToJson& to_json) {
  if (items.empty()) return;
  object.resize(object.rfind("\n}"));
  object.append(",\n  \"").append(key).append("\": [");
  for (const auto& item : items) {
    const std::string text = dump(to_json(item));
    for (const std::string_view line : split(trim(text), '\n'))
      object.append("\n    ").append(line);
    object += ',';
  }
  object.back() = '\n';
  object += "  ]\n}\n";
}

/// Builds an object faster than Json's braces do, for the many rows of a result. Braces first make
/// an array of each pair, and an ordered object copies all its values whenever it grows.
Json row_object(std::initializer_list<std::pair<const char*, Json>> members);

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json(nullptr);
}

// These give the parts of a saved result. `per` is RunResult::per.
Json count_json(const ResultSection& section, std::size_t index, std::optional<double> per);
Json counts_json(std::span<const ResultSection> sections, std::optional<double> per = {});
Json metric_json(const metrics::Metric& metric);
Json metrics_json(std::span<const ResultSection> sections);
Json machine_json(const MachineSummary& machine);
Json function_json(const FunctionCounts& function);
Json only_in_run_json(const OnlyInRun& run);

/// "cpu", "core" or "socket": the key for a place, in perf's JSON and in ours.
const char* key_of(Grouping grouping);

// These add keys to an object.
void add_position(Json& json, const ResultSection& section);
void add_tree_position(Json& json, const metrics::Definition& metric);
void add_origin(Json& json, const ResultOrigin& origin);
void add_notes(Json& json, std::span<const Note> notes);

}  // namespace perftally::tool
