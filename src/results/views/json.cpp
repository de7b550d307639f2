#include "results/views/json.hpp"

#include <perftally/perftally.hpp>

#include "results/note_kinds.hpp"

namespace perftally::tool {
namespace {

Json controls_json(const Controls& controls) {
  Json json = Json::object();
  for (const auto& [key, word] : controls.words()) json[key] = word;
  if (controls.pinned_cpu) json["pinned_cpu"] = *controls.pinned_cpu;
  if (!controls.environment) return json;
  json["failed"] = Json::array();
  for (const auto& [control, reason] : controls.failures)
    json["failed"].push_back({{"control", control}, {"reason", reason}});
  return json;
}

}  // namespace

Json row_object(std::initializer_list<std::pair<const char*, Json>> members) {
  constexpr std::size_t room_for_more = 8;
  Json json = Json::object();
  auto& object = json.get_ref<Json::object_t&>();
  object.reserve(members.size() + room_for_more);
  for (const auto& [key, value] : members) object.emplace_back(key, value);
  return json;
}

const char* key_of(Grouping grouping) {
  if (grouping == Grouping::cpu) return "cpu";
  return grouping == Grouping::core ? "core" : "socket";
}

void add_position(Json& json, const ResultSection& section) {
  if (const CpuPlace& place = section.place; place.grouping != Grouping::all) {
    json[key_of(place.grouping)] =
        place.grouping == Grouping::cpu ? Json(place.cpu) : Json(place.name());
  }
  if (!section.cgroup.empty()) json["cgroup"] = as_utf8(section.cgroup);
  if (section.thread) {
    json["tid"] = section.thread->id;
    json["thread_name"] = section.thread->name;
  }
  if (section.interval_end_ns) json["interval_end_ns"] = *section.interval_end_ns;
}

void add_tree_position(Json& json, const metrics::Definition& metric) {
  if (!metric.pmu.empty()) json["pmu"] = metric.pmu;
  if (!metric.modes.empty()) json["modes"] = metric.modes;
  if (metric.level > 0) json["level"] = metric.level;
  if (!metric.parent.empty()) json["parent"] = metric.parent;
}

void add_origin(Json& json, const ResultOrigin& origin) {
  if (origin.rank) json["rank"] = *origin.rank;
  if (origin.ranks) json["ranks"] = *origin.ranks;
  if (!origin.host.empty()) json["host"] = origin.host;
  if (origin.pid) json["pid"] = *origin.pid;
}

void add_notes(Json& json, std::span<const Note> notes) {
  json["notes"] = texts_of(notes);
  json["note_kinds"] = Json::array();
  for (const Note& note : notes) json["note_kinds"].push_back(name_of(note.kind));
}

Json count_json(const ResultSection& section, std::size_t index, std::optional<double> per) {
  const Count& count = section.counts[index];
  Json json = row_object({{"event", count.event()},
                          {"counted_as", count.counted_as()},
                          {"value", or_null(count.value())},
                          {"raw", or_null(count.raw())},
                          {"bias", count.bias()},
                          {"unit", count.unit()},
                          {"scale", count.scale() == 1 ? Json(1) : Json(count.scale())},
                          {"status", to_string(count.status())},
                          {"flags", names_of(count.flags())},
                          {"engine", to_string(count.engine())},
                          {"enabled_ns", count.enabled_ns()},
                          {"running_ns", count.running_ns()}});
  if (!count.value()) json["reason"] = count.reason();
  add_position(json, section);
  if (const auto cpus = section.aggregated_cpus(index)) json["cpu_count"] = *cpus;
  if (!section.runs.empty()) {
    for (const auto& value : section.runs[index]) json["runs"].push_back(or_null(value));
  }
  if (per) json["per_element"] = or_null(count.per(*per));
  return json;
}

Json metric_json(const metrics::Metric& metric) {
  Json json{{"name", metric.name},
            {"value", or_null(metric.value)},
            {"unit", metric.definition->unit},
            {"status", to_string(metric.status)},
            {"flags", names_of(metric.flags)}};
  if (!metric.value) json["reason"] = metric.reason;
  add_tree_position(json, *metric.definition);
  if (metric.definition->level > 0) json["bottleneck"] = metric.bottleneck;
  if (!metric.definition->threshold.empty())
    json["above_threshold"] = or_null(metric.above_threshold);
  if (!metric.uncorrected.empty()) json["uncorrected"] = metric.uncorrected;
  return json;
}

Json counts_json(std::span<const ResultSection> sections, std::optional<double> per) {
  Json list = Json::array();
  for (const ResultSection& section : sections) {
    for (std::size_t index = 0; index < section.counts.size(); ++index) {
      if (!section.has(index)) continue;
      list.push_back(count_json(section, index, per));
      if (section.counting_off && !section.counts[index].value())
        list.back()["counting_off"] = true;
    }
  }
  return list;
}

Json metrics_json(std::span<const ResultSection> sections) {
  Json list = Json::array();
  for (const ResultSection& section : sections) {
    for (const metrics::Metric& metric : section.metrics) {
      if (!metric.has_own_line() && !section.has(metric.beside)) continue;
      list.push_back(metric_json(metric));
      add_position(list.back(), section);
    }
  }
  return list;
}

Json machine_json(const MachineSummary& machine) {
  Json json{{"arch", machine.arch}, {"cpu", machine.cpu}, {"kernel", machine.kernel}};
  if (!machine.id.empty()) json["id"] = machine.id;
  return json;
}

Json function_json(const FunctionCounts& function) {
  // Built in one step, since adding a key to an ordered object searches all the others.
  Json::object_t counts(function.counts.begin(), function.counts.end());
  return {{"name", function.name}, {"module", function.module}, {"counts", std::move(counts)}};
}

Json only_in_run_json(const OnlyInRun& run) {
  return {{"calls", run.calls},
          {"inside", run.inside},
          {"outside", run.outside},
          {"other_tasks", run.other_tasks},
          {"debug_info", run.debug_info}};
}

std::string saved_result(const RunResult& result, const ResultOrigin& origin) {
  const std::span<const ResultSection> total{&result.total, 1};
  const std::span<const ResultSection> parts =
      result.intervals.empty() ? result.parts() : result.intervals;
  Json json{{"format", saved_format},
            {"version", version()},
            {"command", result.command},
            {"exit_status", result.exit_status},
            {"elapsed_ns", result.elapsed_ns},
            {"machine", machine_json(result.machine)},
            {"controls", controls_json(result.controls)}};
  add_origin(json, origin);
  if (const auto& environment = result.controls.environment) {
    json["environment"] = {{"set", environment->set},
                           {"passed", environment->passed},
                           {"dropped", environment->dropped}};
  }
  if (result.translated) json["elapsed_flags"] = names_of(Flag::perturbed);
  if (!result.processes.empty()) json["pids"] = result.processes;
  if (!result.thread_ids.empty()) json["tids"] = result.thread_ids;
  if (!result.cpus.empty()) json["cpus"] = result.cpus;
  if (result.per) json["per"] = *result.per;
  json["counts"] = counts_json(parts.empty() ? total : parts, result.per);
  json["metrics"] = metrics_json(parts.empty() ? total : parts);
  if (!parts.empty()) {
    json["total"] = {{"counts", counts_json(total, result.per)}, {"metrics", metrics_json(total)}};
  }
  add_notes(json, result.notes);
  std::string text = dump(json);
  append_list(text, "only_in_runs", result.only_in_runs, only_in_run_json);
  append_list(text, "regions", result.regions, [](const RegionResult& region) {
    return Json{{"name", region.name},
                {"calls", region.calls},
                {"counts", counts_json({&region.inclusive, 1})},
                {"exclusive", counts_json({&region.exclusive, 1})},
                {"metrics", metrics_json({&region.inclusive, 1})}};
  });
  append_list(text, "functions", result.functions, function_json);
  return text;
}

}  // namespace perftally::tool
