#include "commands/merge/merge.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "commands/merge/checks.hpp"
#include "commands/merge/sum_metrics.hpp"
#include "os/files/outdated.hpp"
#include "results/function_sums.hpp"
#include "results/same_meaning.hpp"

namespace perftally::tool {
namespace {

using Rows = std::vector<const SavedRow*>;

Rows all_of(const std::vector<SavedRow>& rows) {
  Rows all;
  for (const SavedRow& row : rows) all.push_back(&row);
  return all;
}

/// Appends `more` without duplicates, and not so many that they would bury the counts.
void add_some_notes(std::vector<Note>& notes, std::span<const Note> more, std::string_view what) {
  constexpr std::size_t most = 12;
  std::set<std::string_view> seen;
  for (const Note& note : more) {
    if (seen.insert(note.text).second && seen.size() <= most) notes.push_back(note);
  }
  if (seen.size() > most)
    notes.emplace_back(fmt::format("{} more {} are not shown", seen.size() - most, what));
}

/// Extends `geometry`, such as "l1d=32K:8,dtlb=64:4", with the models that only `more` has.
std::string with_other_models(std::string geometry, std::string_view more) {
  for (const std::string_view part : split(more, ',')) {
    const std::string model = ',' + std::string{part.substr(0, part.find('=') + 1)};
    if (model.size() > 1 && (',' + geometry).find(model) == std::string::npos)
      (geometry += geometry.empty() ? "" : ",") += part;
  }
  return geometry;
}

/// Keeps the controls on which both agree, and those of either one that affect the sum's meaning.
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

/// Makes the functions add up to `totals`. What the files without --by function counted becomes one
/// more function. Events without a total are dropped.
std::vector<FunctionCounts> complete_functions(std::vector<FunctionCounts> functions,
                                               std::span<const Count> totals) {
  decltype(FunctionCounts::counts) sums;
  for (const FunctionCounts& function : functions) {
    for (const auto& [event, value] : function.counts) sums[event] += value;
  }
  decltype(sums) zeros;
  std::string first_event;
  FunctionCounts rest{.name = "[not counted by function]"};
  for (const Count& total : totals) {
    const auto sum = sums.find(total.event());
    const auto whole = total.value();
    if (sum == sums.end() || !whole || !zeros.emplace(total.event(), 0).second) continue;
    if (zeros.size() == 1) first_event = total.event();
    if (*whole > sum->second) rest.counts[total.event()] = *whole - sum->second;
  }
  if (zeros.empty()) return {};
  if (!rest.counts.empty()) {  // An earlier merge may have added a `rest` row too.
    FunctionSums with_rest;
    for (FunctionCounts& function : functions) with_rest.add(std::move(function));
    with_rest.add(std::move(rest));
    functions = std::move(with_rest).take();
  }

  // As in the results of `stat`, every function gets every event, unless that would be too many.
  constexpr std::size_t most_filled = 64;
  for (FunctionCounts& function : functions) {
    std::erase_if(function.counts, [&](const auto& count) { return !zeros.contains(count.first); });
    if (zeros.size() <= most_filled) function.counts.insert(zeros.begin(), zeros.end());
    function.counts.try_emplace(first_event, 0);
  }
  sort_functions(functions, first_event);
  return functions;
}

class Merger {
 public:
  Result<void> add(SavedResult result);
  Result<MergedResult> finish() &&;

 private:
  struct Region {
    std::string name;
    std::uint64_t calls = 0;
    SectionSummer inclusive;
    SectionSummer exclusive;
  };

  Result<void> add_regions(const SavedResult& result, std::size_t first);
  void add_source_notes(const SavedResult& result, std::size_t first);
  void finish_sums();
  void show_source_notes();

  MergedResult merged_;
  SectionSummer total_;
  std::map<std::string, SectionSummer> cgroups_;
  std::vector<Region> regions_;
  FunctionSums functions_;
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
  for (FunctionCounts& function : result.functions) functions_.add(std::move(function));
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
  for (SourceRun& source : result.merged) merged_.sources.push_back(std::move(source));
  return {};
}

Result<void> Merger::add_regions(const SavedResult& result, std::size_t first) {
  std::map<std::string, std::size_t> uses;
  for (const SavedRegion& saved : result.regions) {
    // Saving replaces bytes that are not UTF-8, so two regions of one file may have the same name.
    std::string name = saved.name;
    for (std::size_t earlier = 0; (earlier = uses[name]++) > 0;)
      name += earlier == 1 ? "'" : fmt::format("'{}", earlier);
    const auto [entry, is_new] = region_index_.try_emplace(name, regions_.size());
    Region& region = is_new ? regions_.emplace_back(Region{name}) : regions_[entry->second];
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
  const auto add = [&](const Note& note, std::size_t source) {
    const auto [entry, is_new] = note_index_.try_emplace(note.text, merged_.source_notes.size());
    if (is_new) merged_.source_notes.push_back({note});
    auto& sources = merged_.source_notes[entry->second].sources;
    if (sources.empty() || sources.back() < source) sources.push_back(source);
  };
  // An earlier merge's own notes may no longer hold. This merge recreates those that do.
  if (result.merged.empty()) {
    for (const Note& note : result.notes) add(note, first);
  }
  for (const auto& [note, sources] : result.source_notes) {
    for (const std::size_t source : sources) add(note, first + source);
  }
}

void Merger::finish_sums() {
  const std::span<const SourceRun> sources = merged_.sources;
  const std::uint64_t longest = merged_.elapsed.most.value;
  std::vector<Note> notes;
  Flags flags = merged_.missing_ranks > 0 ? Flag::partial : Flags{};
  if (auto note = note_on_double_counting(sources, total_)) {
    flags |= Flag::disturbed;
    notes.emplace_back(std::move(*note));
  }
  SumMetrics metrics{sources};
  const auto finish_section = [&](SectionSummer& summer, std::optional<std::uint64_t> elapsed_ns,
                                  bool has_idle_time = false) {
    SummedSection sums = std::move(summer).finish(sources, flags, notes);
    sums.section.includes_idle_time = has_idle_time;
    metrics.derive(sums, elapsed_ns);
    return sums;
  };
  // The idle tasks are counted with whole CPUs, and in the root cgroup.
  const bool has_idle_time =
      cgroups_.empty() ? !sources.front().cpus.empty() : cgroups_.contains("/");
  merged_.total = finish_section(total_, longest, has_idle_time);
  for (auto& [name, summer] : cgroups_)
    merged_.cgroups[name] = finish_section(summer, longest, name == "/");
  merged_.regions.reserve(regions_.size());
  for (Region& region : regions_) {
    merged_.regions.push_back({region.name, region.calls, finish_section(region.inclusive, {}),
                               finish_section(region.exclusive, {})});
  }
  merged_.functions =
      complete_functions(std::move(functions_).take(), merged_.total.section.counts);
  add_some_notes(merged_.notes, notes, "notes on the sums");
}

void Merger::show_source_notes() {
  std::vector<Note> notes;
  for (const auto& [note, which] : merged_.source_notes) {
    Note& shown = notes.emplace_back(note);
    if (which.size() == merged_.sources.size()) continue;
    shown.text = name_sources(which, merged_.sources) + ": " + note.text;
    // Work that one source missed is missing from the sum. Other facts need not hold for the sum.
    if (note.kind != NoteKind::uncounted_work) shown.kind = NoteKind::general;
  }
  add_some_notes(merged_.notes, notes, "of the files' own notes");
}

Result<MergedResult> Merger::finish() && {
  PERFTALLY_TRY(check_ranks(merged_));
  OptionalValues elapsed;
  std::vector<std::size_t> all;
  for (const SourceRun& source : merged_.sources) {
    all.push_back(all.size());
    elapsed.emplace_back(source.elapsed_ns);
    if (merged_.exit_status == 0) merged_.exit_status = source.exit_status;
  }
  merged_.elapsed = spread_of(elapsed, all, merged_.sources).value_or(Spread{});
  finish_sums();
  for (std::string& note : notes_on_sources(merged_)) merged_.notes.emplace_back(std::move(note));
  show_source_notes();
  return std::move(merged_);
}

}  // namespace

Result<MergedResult> merge(std::span<const std::string> paths) {
  PERFTALLY_TRY(check_each_file_once(paths));
  Merger merger;
  for (const std::string& path : paths) {
    auto result = read_saved_result(path);
    PERFTALLY_TRY(result);
    // A rank that crashed leaves the previous job's file in place.
    if (os::is_outdated(path)) return outdated_result(path);
    PERFTALLY_TRY(merger.add(std::move(*result)));
  }
  return std::move(merger).finish();
}

}  // namespace perftally::tool
