#include "results/views/json_result.hpp"

#include <fmt/core.h>

#include <perftally/perftally.hpp>

#include "base/text.hpp"
#include "results/saved_result.hpp"
#include "results/views/json.hpp"

namespace perftally::tool {
namespace {

/// The key that a place has, in perf's JSON and in ours.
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

Json count_json(const Row& row, std::optional<double> per) {
  const Count& count = row.count();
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
  add_position(json, *row.section);
  if (const auto cpus = row.cpu_count()) json["cpu_count"] = *cpus;
  if (!row.section->runs.empty()) {
    for (const auto& value : row.section->runs[row.index]) json["runs"].push_back(or_null(value));
  }
  if (per) json["per_element"] = or_null(count.per(*per));
  return json;
}

Json counts_json(std::span<const ResultSection> sections, std::optional<double> per = {}) {
  Json list = Json::array();
  for (const Row& row : rows_of(sections)) list.push_back(count_json(row, per));
  return list;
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

/// perf gives the value as a string with six decimals.
Json counter_value(const Count& count) {
  const auto value = count.value();
  if (!value) return nullptr;
  if (count.scale() == 1) return fmt::format("{}.000000", *value);
  return fmt::format("{:.6f}", count.per(1).value_or(0));
}

/// In perf's words.
Json line_position(const Row& row) {
  Json json = Json::object();
  if (const auto end = row.section->interval_end_ns)
    json["interval"] = static_cast<double>(*end) / 1e9;
  if (row.section->thread) json["thread"] = row.thread();
  if (const CpuPlace& place = row.section->place; place.grouping != Grouping::all) {
    json[key_of(place.grouping)] =
        place.grouping == Grouping::cpu ? std::to_string(place.cpu) : place.name();
  }
  if (const auto cpus = row.cpu_count()) json["aggregate-number"] = *cpus;
  return json;
}

Json metric_line_json(const Row& row, const metrics::Metric& metric) {
  Json json = line_position(row);
  json["metric-value"] = or_null(metric.value);
  json["metric-unit"] = row.caption_of(metric);
  if (metric.above_threshold) json["metric-threshold"] = *metric.above_threshold ? "bad" : "good";
  Json ours = metric_json(metric);
  add_position(ours, *row.section);
  if (row.region != nullptr) ours["region"] = row.region->name;
  for (const auto& item : ours.items()) json.emplace(item.key(), Json(item.value()));
  return json;
}

Json part_json(const EvaluatedPart& part) {
  Json list = Json::array();
  for (const metrics::Metric& metric : part.metrics) {
    Json row = metric_json(metric);
    if (part.name.run) row["run"] = *part.name.run;
    if (part.name.interval_end_ns) row["interval_end_ns"] = *part.name.interval_end_ns;
    for (const auto& [key, value] : part.name.labels) {
      const auto number = key == "cpu" || key == "tid" ? parse_unsigned(value) : std::nullopt;
      row[key] = number ? Json(*number) : Json(as_utf8(value));
    }
    list.push_back(std::move(row));
  }
  return list;
}

Json line_json(const Row& row, std::optional<double> per) {
  const Count& count = row.count();
  Json json = line_position(row);
  json["counter-value"] = counter_value(count);
  json["unit"] = count.unit();
  json["event"] = row.name();
  if (!row.section->cgroup.empty()) json["cgroup"] = as_utf8(row.section->cgroup);
  if (!row.section->runs.empty()) json["variance"] = or_null(row.section->spread(row.index));
  json["event-runtime"] = count.running_ns();
  json["pcnt-running"] = row.percent_running();
  const metrics::Metric* metric = row.section->metric_beside(row.index);
  json["metric-value"] = metric != nullptr ? or_null(metric->value) : nullptr;
  json["metric-unit"] = metric != nullptr ? metric->definition->perf_caption : "";

  const Json ours = count_json(row, per);
  for (const auto& item : ours.items()) json.emplace(item.key(), Json(item.value()));
  for (const metrics::Metric& one : row.section->metrics) {
    if (one.beside == row.index) json["metrics"].push_back(metric_json(one));
  }
  if (row.region != nullptr) {
    json["region"] = row.region->name;
    json["calls"] = row.region->calls;
    json["exclusive"] = or_null(row.region->exclusive.counts[row.index].value());
  }
  return json;
}

}  // namespace

Json section_counts_json(const ResultSection& section) { return counts_json({&section, 1}); }

Json section_metrics_json(const ResultSection& section) { return metrics_json({&section, 1}); }

std::string json_lines(std::span<const Row> rows, std::optional<double> per) {
  std::string out;
  for (const Row& row : rows) {
    out += dump(line_json(row, per), -1);
    if (!row.ends_section()) continue;
    for (const metrics::Metric& metric : row.section->metrics) {
      if (metric.has_own_line()) out += dump(metric_line_json(row, metric), -1);
    }
  }
  return out;
}

std::string as_json(const Evaluation& evaluation) {
  Json all = Json::object();
  if (!evaluation.cpu.empty())
    all["machine"] = {{"cpu", evaluation.cpu}, {"id", evaluation.cpu_id}};
  all["metrics"] = Json::array();
  for (const EvaluatedPart& part : evaluation.parts) {
    for (Json& row : part_json(part)) all["metrics"].push_back(std::move(row));
  }
  if (evaluation.total) all["total"]["metrics"] = part_json(*evaluation.total);
  all["notes"] = evaluation.notes;
  return dump(all);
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
  json["notes"] = result.notes;
  std::string text = dump(json);
  append_list(text, "only_in_runs", result.only_in_runs, only_in_run_json);
  append_list(text, "regions", result.regions, [](const RegionResult& region) {
    return Json{{"name", region.name},
                {"calls", region.calls},
                {"counts", section_counts_json(region.inclusive)},
                {"exclusive", section_counts_json(region.exclusive)},
                {"metrics", section_metrics_json(region.inclusive)}};
  });
  append_list(text, "functions", result.functions,
              [](const FunctionCounts& function) { return function_json(function); });
  return text;
}

}  // namespace perftally::tool
