// `stat -j`: one JSON object a line, with perf's keys first and then ours.

#include <fmt/core.h>

#include "commands/stat/views/views.hpp"
#include "results/views/json.hpp"

namespace perftally::tool {
namespace {

/// perf gives the value as a string with six decimals.
Json counter_value(const Count& count) {
  const auto value = count.value();
  if (!value) return nullptr;
  if (count.scale() == 1) return fmt::format("{}.000000", *value);
  return fmt::format("{:.6f}", count.per(1).value_or(0));
}

/// The keys that say which interval, thread or place a row covers, under perf's names.
Json line_position(const CountRow& row) {
  Json json = Json::object();
  if (const auto end = row.section->interval_end_ns)
    json["interval"] = static_cast<double>(*end) / 1e9;
  if (row.section->thread) json["thread"] = row.thread();
  if (const CpuPlace& place = row.section->place; place.grouping != Grouping::all) {
    json[key_of(place.grouping)] =
        place.grouping == Grouping::cpu ? std::to_string(place.cpu) : place.name();
  }
  if (const auto cpus = row.section->aggregated_cpus(row.index)) json["aggregate-number"] = *cpus;
  return json;
}

Json metric_line_json(const CountRow& row, const metrics::Metric& metric) {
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

Json line_json(const CountRow& row, std::optional<double> per) {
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

  const Json ours = count_json(*row.section, row.index, per);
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

std::string json_lines(std::span<const CountRow> rows, std::optional<double> per) {
  std::string out;
  for (const CountRow& row : rows) {
    out += dump(line_json(row, per), -1);
    if (!row.ends_section()) continue;
    for (const metrics::Metric& metric : row.section->metrics) {
      if (metric.has_own_line()) out += dump(metric_line_json(row, metric), -1);
    }
  }
  return out;
}

}  // namespace perftally::tool
