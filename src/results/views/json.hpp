// What the JSON renderers share.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "base/text.hpp"
#include "launch/environment/parallel_job.hpp"
#include "results/run_result.hpp"

namespace perftally::tool {

using Json = nlohmann::ordered_json;

/// Commands and thread names need not be UTF-8; bytes that are not become U+FFFD.
inline std::string dump(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + '\n';
}

/// Adds a key to an object that `dump` has written, unless there are no `items`. As a tree, a long
/// list would take several times the memory of its text.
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

inline Json only_in_run_json(const OnlyInRun& run) {
  return {{"calls", run.calls},
          {"inside", run.inside},
          {"outside", run.outside},
          {"other_tasks", run.other_tasks},
          {"debug_info", run.debug_info}};
}

/// For rows, of which there are many. An ordered object copies all its values whenever it grows,
/// and a braced list makes an array of each pair first.
inline Json row_object(std::initializer_list<std::pair<const char*, Json>> members) {
  constexpr std::size_t room_for_more = 8;
  Json json = Json::object();
  auto& object = json.get_ref<Json::object_t&>();
  object.reserve(members.size() + room_for_more);
  for (const auto& [key, value] : members) object.emplace_back(key, value);
  return json;
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json(nullptr);
}

inline Json machine_json(const MachineSummary& machine) {
  Json json{{"arch", machine.arch}, {"cpu", machine.cpu}, {"kernel", machine.kernel}};
  if (!machine.id.empty()) json["id"] = machine.id;
  return json;
}

inline void add_tree_position(Json& json, const metrics::Definition& metric) {
  if (!metric.pmu.empty()) json["pmu"] = metric.pmu;
  if (!metric.modes.empty()) json["modes"] = metric.modes;
  if (metric.level > 0) json["level"] = metric.level;
  if (!metric.parent.empty()) json["parent"] = metric.parent;
}

/// A section's rows and metrics, as a saved result has them.
Json section_counts_json(const ResultSection& section);
Json section_metrics_json(const ResultSection& section);

inline Json function_json(const FunctionCounts& function) {
  // All at once, since adding one key to an ordered object searches all the others.
  Json::object_t counts(function.counts.begin(), function.counts.end());
  return {{"name", function.name}, {"module", function.module}, {"counts", std::move(counts)}};
}

inline void add_origin(Json& json, const ResultOrigin& origin) {
  if (origin.rank) json["rank"] = *origin.rank;
  if (origin.ranks) json["ranks"] = *origin.ranks;
  if (!origin.host.empty()) json["host"] = origin.host;
  if (origin.pid) json["pid"] = *origin.pid;
}

}  // namespace perftally::tool
