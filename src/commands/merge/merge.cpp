#include "commands/merge/merge.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "commands/merge/function_merger.hpp"
#include "commands/merge/merge_checks.hpp"
#include "commands/merge/sum_metrics.hpp"
#include "os/files/outdated.hpp"
#include "results/same_meaning.hpp"

namespace perftally::tool {
namespace {

using Rows = std::vector<const SavedRow*>;

Rows all_of(const std::vector<SavedRow>& rows) {
  Rows all;
  for (const SavedRow& row : rows) all.push_back(&row);
  return all;
}

/// The entry of `list` with this name, which is added if it is new.
template <class Entry>
Entry& entry_for(std::vector<Entry>& list, std::map<std::string, std::size_t>& index,
                 const std::string& name) {
  const auto [found, is_new] = index.try_emplace(name, list.size());
  if (is_new) list.push_back({name});
  return list[found->second];
}

/// Each once, and not so many that they hide the counts.
void add_notes(std::vector<std::string>& notes, std::span<const std::string> more,
               std::string_view kind) {
  constexpr std::size_t most = 12;
  std::set<std::string_view> seen;
  for (const std::string& note : more) {
    if (seen.insert(note).second && seen.size() <= most) notes.push_back(note);
  }
  if (seen.size() > most)
    notes.push_back(fmt::format("{} more {} are not shown", seen.size() - most, kind));
}

/// "l1d=32K:8,dtlb=64:4" with those models of `more` that it lacks.
std::string with_other_models(std::string geometry, std::string_view more) {
  for (const std::string_view part : split(more, ',')) {
    const std::string model = ',' + std::string{part.substr(0, part.find('=') + 1)};
    if (model.size() > 1 && (',' + geometry).find(model) == std::string::npos)
      (geometry += geometry.empty() ? "" : ",") += part;
  }
  return geometry;
}

/// Those that both share, and what either says that bears on the sum.
SavedControls merged_controls(const SavedControls& ours, const SavedControls& theirs) {
  SavedControls both;
  std::ranges::set_intersection(ours, theirs, std::inserter(both, both.end()));
  for (const SavedControls* one : {&ours, &theirs}) {
    if (const auto cut = one->find("cut_short"); cut != one->end()) both.insert(*cut);
    for (const char* stream : {"output", "errors"}) {
      if (one->contains(stream)) both.try_emplace(stream, "mixed");
    }
    if (one->contains("geometry"))
      both["geometry"] = with_other_models(both["geometry"], one->at("geometry"));
  }
  return both;
}

void add_only_in_runs(std::vector<OnlyInRun>& sums, const std::vector<OnlyInRun>& runs) {
  sums.resize(std::min(sums.size(), runs.size()));
  for (std::size_t run = 0; run < sums.size(); ++run) {
    sums[run].calls += runs[run].calls;
    sums[run].inside += runs[run].inside;
    sums[run].outside += runs[run].outside;
    sums[run].other_tasks |= runs[run].other_tasks;
    sums[run].debug_info &= runs[run].debug_info;
  }
}

class Merger {
 public:
  Result<void> add(SavedResult result);
  Result<Merged> finish() &&;

 private:
  struct Region {
    std::string name;
    std::uint64_t calls = 0;
    Summer inclusive;
    Summer exclusive;
  };

  Result<void> add_regions(const SavedResult& result, std::size_t first);
  void add_source_notes(const SavedResult& result, std::size_t first);
  void finish_sums();
  void show_source_notes();

  Merged merged_;
  Summer total_;
  std::map<std::string, Summer> cgroups_;
  std::vector<Region> regions_;
  FunctionMerger functions_;
  std::map<std::string, std::size_t> region_index_;
  std::map<std::string, std::size_t> note_index_;
};

Result<void> Merger::add(SavedResult result) {
  const std::size_t first = merged_.sources.size();
  if (first != 0)
    PERFTALLY_TRY(check_same_meaning({merged_.sources[0].file, merged_.controls},
                                     {result.source.file, result.controls}));
  total_.add(all_of(result.total), first);
  std::map<std::string, Rows> by_cgroup;
  for (const SavedRow& row : result.parts) {
    if (row.position.cgroup) by_cgroup[*row.position.cgroup].push_back(&row);
  }
  for (const auto& [name, rows] : by_cgroup) cgroups_[name].add(rows, first);

  PERFTALLY_TRY(add_regions(result, first));
  functions_.add(std::move(result.functions));
  if (first == 0) merged_.only_in_runs.assign(result.only_in_runs.size(), {.debug_info = true});
  add_only_in_runs(merged_.only_in_runs, result.only_in_runs);

  add_source_notes(result, first);
  merged_.translated |= result.translated;
  merged_.attached |= result.attached;
  if (const auto& passed = result.passed_variables) {
    if (!merged_.passed_variables) merged_.passed_variables.emplace();
    merged_.passed_variables->insert(passed->begin(), passed->end());
  }
  merged_.controls =
      first == 0 ? result.controls : merged_controls(merged_.controls, result.controls);
  if (result.merged.empty()) merged_.sources.push_back(std::move(result.source));
  for (Source& source : result.merged) merged_.sources.push_back(std::move(source));
  return {};
}

Result<void> Merger::add_regions(const SavedResult& result, std::size_t first) {
  std::map<std::string, std::size_t> uses;
  for (const SavedRegion& saved : result.regions) {
    // Names that differ only in bytes that are not UTF-8 are saved alike.
    std::string name = saved.name;
    for (std::size_t earlier = 0; (earlier = uses[name]++) > 0;)
      name += earlier == 1 ? "'" : fmt::format("'{}", earlier);
    Region& region = entry_for(regions_, region_index_, name);
    if (__builtin_add_overflow(region.calls, saved.calls, &region.calls)) {
      return Error{Errc::invalid_argument,
                   fmt::format("with {}, the calls of region {} do not fit in 64 bits",
                               result.source.file, name),
                   "check that the file is as `stat` saved it"};
    }
    region.inclusive.add(all_of(saved.counts), first);
    region.exclusive.add(all_of(saved.exclusive), first);
  }
  return {};
}

void Merger::add_source_notes(const SavedResult& result, std::size_t first) {
  const auto add = [&](const std::string& text, std::size_t source) {
    auto& sources = entry_for(merged_.source_notes, note_index_, text).sources;
    if (sources.empty() || sources.back() < source) sources.push_back(source);
  };
  // An earlier merge's own notes may no longer hold. Those that do are made again.
  if (result.merged.empty()) {
    for (const std::string& text : result.notes) add(text, first);
  }
  for (const SourceNote& note : result.source_notes) {
    for (const std::size_t source : note.sources) add(note.text, first + source);
  }
}

void Merger::finish_sums() {
  const std::span<const Source> sources = merged_.sources;
  const std::uint64_t longest = merged_.elapsed.most.value;
  // Of the cgroups, only the root has the idle tasks.
  if (const auto root = cgroups_.find("/"); root != cgroups_.end())
    root->second.includes_idle_time = total_.includes_idle_time = true;
  if (cgroups_.empty() && !sources.front().cpus.empty()) total_.includes_idle_time = true;

  std::vector<std::string> notes;
  Flags flags = merged_.missing_ranks > 0 ? Flag::partial : Flags{};
  if (auto note = note_on_double_counting(sources, total_)) {
    flags |= Flag::disturbed;
    notes.push_back(std::move(*note));
  }
  SumMetrics metrics{sources};
  const auto finish_table = [&](Summer& summer, std::optional<std::uint64_t> elapsed_ns) {
    Sums sums = std::move(summer).finish(sources, flags, notes);
    metrics.derive(sums, elapsed_ns);
    return sums;
  };
  merged_.total = finish_table(total_, longest);
  for (auto& [name, summer] : cgroups_) merged_.cgroups[name] = finish_table(summer, longest);
  merged_.regions.reserve(regions_.size());
  for (Region& region : regions_) {
    merged_.regions.push_back({region.name, region.calls, finish_table(region.inclusive, {}),
                               finish_table(region.exclusive, {})});
  }
  merged_.functions = std::move(functions_).finish(merged_.total.section.counts);
  add_notes(merged_.notes, notes, "notes on the sums");
}

void Merger::show_source_notes() {
  std::vector<std::string> notes;
  for (const auto& [text, which] : merged_.source_notes) {
    const bool of_all = which.size() == merged_.sources.size();
    notes.push_back(of_all ? text : name_sources(which, merged_.sources) + ": " + text);
  }
  add_notes(merged_.notes, notes, "of the files' own notes");
}

Result<Merged> Merger::finish() && {
  PERFTALLY_TRY(check_ranks(merged_));
  Values elapsed;
  std::vector<std::size_t> all;
  for (const Source& source : merged_.sources) {
    all.push_back(all.size());
    elapsed.emplace_back(source.elapsed_ns);
    if (merged_.exit_status == 0) merged_.exit_status = source.exit_status;
  }
  merged_.elapsed = spread_of(elapsed, all, merged_.sources).value_or(Spread{});
  finish_sums();
  for (std::string& note : notes_on_sources(merged_)) merged_.notes.push_back(std::move(note));
  show_source_notes();
  return std::move(merged_);
}

}  // namespace

Result<Merged> merge(std::span<const std::string> paths) {
  PERFTALLY_TRY(check_each_file_once(paths));
  Merger merger;
  for (const std::string& path : paths) {
    auto result = read_saved_result(path);
    PERFTALLY_TRY(result);
    // A rank that crashed leaves the file of the job before.
    if (os::is_outdated(path)) return outdated_result(path);
    PERFTALLY_TRY(merger.add(std::move(*result)));
  }
  return std::move(merger).finish();
}

}  // namespace perftally::tool
