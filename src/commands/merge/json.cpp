// Writes a merged result as a saved result.

#include <perftally/perftally.hpp>

#include "commands/merge/merge.hpp"
#include "results/note_kinds.hpp"
#include "results/views/json.hpp"

namespace perftally::tool {
namespace {

Json spread_json(const Spread& spread, const MergedResult& merged) {
  const SourceRun& least = merged.sources[spread.least.source];
  const SourceRun& most = merged.sources[spread.most.source];
  return row_object({{"min", spread.least.value},
                     {"min_rank", or_null(least.job_rank())},
                     {"min_file", least.file},
                     {"mean", spread.mean},
                     {"max", spread.most.value},
                     {"max_rank", or_null(most.job_rank())},
                     {"max_file", most.file},
                     {"stddev", spread.deviation},
                     {"imbalance_percent", or_null(spread.imbalance)}});
}

Json sums_json(const SummedSection& sums, const MergedResult& merged) {
  Json rows = counts_json({&sums.section, 1});
  for (std::size_t index = 0; index < rows.size(); ++index) {
    Json& row = rows[index];
    const SumDetails& details = sums.details[index];
    for (const std::string& flag : details.other_flags) row["flags"].push_back(flag);
    if (details.engines.size() == 1) row["engine"] = *details.engines.begin();
    if (details.engines.size() > 1) {
      row["engine"] = "mixed";
      row["engines"] = details.engines;
    }
    if (!details.partial_reason.empty()) row["partial_reason"] = details.partial_reason;
    if (details.lacks_only_ranks) row["lacks_only_ranks"] = true;
    for (const auto& value : details.runs) row["runs"].push_back(or_null(value));
    row["spread"] = details.spread ? spread_json(*details.spread, merged) : nullptr;
    if (sums.sources.size() < merged.sources.size()) row["sources"] = sums.sources;
    Json values = Json::array();
    for (const auto& value : details.values) values.push_back(or_null(value));
    row["values"] = std::move(values);
  }
  return rows;
}

/// Writes the command and the machine only if they differ from those of `first`.
Json source_json(const SourceRun& source, const SourceRun& first) {
  Json json{{"file", source.file}};
  add_origin(json, source.origin);
  json["exit_status"] = source.exit_status;
  json["elapsed_ns"] = source.elapsed_ns;
  if (source.command != first.command) json["command"] = source.command;
  if (machine_json(source.machine) != machine_json(first.machine))
    json["machine"] = machine_json(source.machine);
  if (!source.cpus.empty()) json["cpus"] = source.cpus;
  return json;
}

/// As in the results of `stat`: if there are cgroups, `counts` has their rows and `total` the sum.
void add_counts(Json& json, const MergedResult& merged) {
  Json total{{"counts", sums_json(merged.total, merged)},
             {"metrics", metrics_json({&merged.total.section, 1})}};
  if (merged.cgroups.empty()) return json.update(total);
  json["counts"] = Json::array();
  json["metrics"] = Json::array();
  for (const auto& cgroup : merged.cgroups) {
    const auto append = [&](const char* key, Json rows) {
      for (Json& row : rows) {
        row["cgroup"] = cgroup.first;
        json[key].push_back(std::move(row));
      }
    };
    append("counts", sums_json(cgroup.second, merged));
    append("metrics", metrics_json({&cgroup.second.section, 1}));
  }
  json["total"] = std::move(total);
}

}  // namespace

std::string saved_result(const MergedResult& merged) {
  const SourceRun& first = merged.sources.front();
  Json json{{"format", saved_format},
            {"version", version()},
            {"command", first.command},
            {"exit_status", merged.exit_status},
            {"elapsed_ns", merged.elapsed.most.value},
            {"elapsed_spread", spread_json(merged.elapsed, merged)},
            {"machine", machine_json(first.machine)},
            {"controls", merged.controls}};
  if (merged.translated) json["elapsed_flags"] = names_of(Flag::perturbed);
  if (merged.attached) json["pids"] = Json::array();
  if (merged.passed_variables) json["environment"]["passed"] = *merged.passed_variables;
  if (merged.ranks) json["ranks"] = *merged.ranks;
  json["missing_ranks"] = merged.missing_ranks;
  add_counts(json, merged);
  add_notes(json, merged.notes);
  for (const SourceRun& source : merged.sources)
    json["merged"].push_back(source_json(source, first));
  for (const auto& [note, sources] : merged.source_notes) {
    Json one{{"text", note.text}, {"kind", name_of(note.kind)}};
    if (sources.size() < merged.sources.size()) one["sources"] = sources;
    json["source_notes"].push_back(std::move(one));
  }
  std::string text = dump(json);
  append_list(text, "only_in_runs", merged.only_in_runs, only_in_run_json);
  append_list(text, "regions", merged.regions, [&](const MergedRegion& region) {
    return Json{{"name", region.name},
                {"calls", region.calls},
                {"counts", sums_json(region.inclusive, merged)},
                {"exclusive", sums_json(region.exclusive, merged)},
                {"metrics", metrics_json({&region.inclusive.section, 1})}};
  });
  append_list(text, "functions", merged.functions, function_json);
  return text;
}

}  // namespace perftally::tool
