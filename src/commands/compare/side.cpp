#include "commands/compare/side.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "commands/compare/judging/interval.hpp"
#include "os/files/outdated.hpp"

namespace perftally::tool {
namespace {

RunSeries empty_series(Quantity quantity, const Count& count) {
  return {.quantity = std::move(quantity),
          .label = *count.label(),
          .engine = std::string{to_string(count.engine())}};
}

/// Drops all the series' values. If that has happened before, keeps the earlier reason.
void give_up(RunSeries& series, std::string reason) {
  if (series.status != Status::unavailable) series.reason = std::move(reason);
  series.status = Status::unavailable;
  series.values.clear();
}

void extend(RunSeries& series, const Count& count) {
  if (!count.value()) give_up(series, count.reason());
  series.status = weakest(series.status, count.status());
  series.flags |= count.flags();
  if (series.status != Status::unavailable) series.values.push_back(*count.value());
}

/// Adds a run's value to its series. If an event is listed twice, only its first count is kept.
void enter_count(Side& side, const Quantity& quantity, const Count& count, bool native) {
  const auto [entry, is_new] = side.index.try_emplace(quantity, side.series.size());
  if (is_new) side.series.push_back(empty_series(quantity, count));
  RunSeries& series = side.series[entry->second];
  series.native = native;
  if (series.values.size() <= (native ? side.native_runs : side.runs)) extend(series, count);
}

/// Visits the whole program's counts, and then each region's.
template <class Visit>
void for_each_count(const RunResult& result, const Visit& visit) {
  for (const Count& count : result.total.counts) visit(Quantity{.event = count.event()}, count);
  for (const RegionResult& region : result.regions) {
    for (const Count& count : region.inclusive.counts)
      visit(Quantity{region.name, count.event()}, count);
  }
}

void enter_run(Side& side, const RunResult& result, bool native) {
  for_each_count(result, [&](const Quantity& quantity, const Count& count) {
    if (side.native_events.contains(quantity.event) == native)
      enter_count(side, quantity, count, native);
  });
  std::uint64_t& calls = native ? side.native_region_calls : side.region_calls;
  calls = 0;
  for (const RegionResult& region : result.regions) calls += region.calls;
  const std::size_t runs = ++(native ? side.native_runs : side.runs);
  for (RunSeries& series : side.series) {
    if (series.native == native && series.values.size() < runs)
      give_up(series, "only some runs entered the region");
  }
  if (native && side.native_events.empty()) return;
  for (const Note& note : result.notes) {
    if (std::ranges::count(side.notes, note) == 0) side.notes.push_back(note);
  }
}

/// Removes the hash that ThinLTO and -funique-internal-linkage-names append to a function's name.
/// The hash depends on the build directory, so it would differ between the sides.
std::string lasting_name(const std::string& name) {
  return name.substr(0, std::min(name.find(".llvm."), name.find(".__uniq.")));
}

void enter_functions(Side& side, std::span<const FunctionCounts> functions) {
  side.profiled_runs += functions.empty() ? 0 : 1;
  for (const FunctionCounts& function : functions) {
    for (const auto& [event, count] : function.counts) {
      side.functions[event].emplace_back(lasting_name(function.name), function.module,
                                         static_cast<double>(count));
    }
  }
  for (auto& [event, totals] : side.functions) add_up(totals);
}

RunSeries saved_series(std::optional<std::string> region, const SavedRow& row) {
  RunSeries series = empty_series({std::move(region), row.count.event()}, row.count);
  if (!row.engines.empty()) series.engine = join(row.engines, "+");
  extend(series, row.count);
  if (series.values.empty() || row.runs.empty()) return series;
  series.values.clear();
  for (const auto& value : row.runs) {
    if (value) series.values.push_back(*value);
  }
  if (series.values.size() < row.runs.size()) give_up(series, "some of its runs have no count");
  return series;
}

void load_series(Side& side, const SavedResult& result) {
  const auto add = [&](RunSeries series) {
    if (side.index.try_emplace(series.quantity, side.series.size()).second)
      side.series.push_back(std::move(series));
  };
  for (const SavedRow& row : result.total) {
    side.translated |= row.count.engine() == Engine::soft && row.count.value();
    side.runs = std::max(side.runs, row.runs.size());
    add(saved_series(std::nullopt, row));
  }
  for (const SavedRegion& region : result.regions) {
    side.region_calls += region.calls;
    for (const SavedRow& row : region.counts) {
      RunSeries series = saved_series(region.name, row);
      const RunSeries* whole = side.find({.event = row.count.event()});
      series.only_mean_saved = row.runs.empty() && whole != nullptr && !all_equal(whole->values);
      add(std::move(series));
    }
  }
}

}  // namespace

Result<Side> Side::load(const std::string& path) {
  const auto result = read_saved_result(path);
  PERFTALLY_TRY(result);
  const auto is_failure = [](const SourceRun& source) { return source.exit_status != 0; };
  const auto failed = std::ranges::find_if(result->merged, is_failure);
  if (const SourceRun& source = failed != result->merged.end() ? *failed : result->source;
      is_failure(source)) {
    return objection(fmt::format("the command of {} exited with {}, so its counts say nothing",
                                 path, source.exit_status),
                     "mend the command, and save it again");
  }

  Side side{.operand = path,
            .saved = true,
            .outdated = os::is_outdated(path),
            .command = result->source.command,
            .machine = result->source.machine,
            .controls = result->controls,
            .passed_variables = result->passed_variables,
            .repeatable = result->controls.contains("environment"),
            .translated = result->translated,
            .whole_cpus = !result->source.cpus.empty() ||
                          (!result->merged.empty() && !result->merged.front().cpus.empty()),
            .attached = result->attached,
            .merged = std::max<std::size_t>(result->merged.size(), 1),
            .runs = 1,
            .only_in_runs = result->only_in_runs,
            .notes = result->notes};
  load_series(side, *result);
  enter_functions(side, result->functions);
  return side;
}

void Side::set_native_events(const RunResult& result) {
  if (!result.translated) return;
  for_each_count(result, [&](const Quantity& quantity, const Count& count) {
    if (count.value() && count.engine() != Engine::soft) native_events.insert(quantity.event);
  });
}

void Side::set_first_run(const RunResult& result, bool native) {
  for_each_count(result, [&](const Quantity& quantity, const Count& count) {
    const auto value = count.value();
    if (value && native_events.contains(quantity.event) == native)
      first_run.emplace(quantity, *value);
  });
}

void Side::add_run(const RunResult& result) {
  machine = result.machine;
  translated = result.translated;
  const auto words = result.controls.words();
  controls = {words.begin(), words.end()};
  repeatable = result.controls.environment.has_value();
  if (const auto& environment = result.controls.environment) passed_variables = environment->passed;
  enter_run(*this, result, false);
  enter_functions(*this, result.functions);
  std::ranges::copy(result.only_in_runs, std::back_inserter(only_in_runs));
}

void Side::add_native_run(const RunResult& result, bool timed) {
  if (timed) {
    const EventLabel label{.event = std::string{wall_time}, .unit = "ns"};
    const Count elapsed{std::make_shared<const EventLabel>(label),
                        {.status = Status::counted, .value = result.elapsed_ns}};
    enter_count(*this, {.event = label.event}, elapsed, true);
    ++timed_runs;
  }
  enter_run(*this, result, true);
}

const RunSeries* Side::find(const Quantity& quantity) const {
  const auto found = index.find(quantity);
  return found != index.end() ? &series[found->second] : nullptr;
}

const Note* Side::find_note(NoteKind kind) const {
  const auto found = std::ranges::find(notes, kind, &Note::kind);
  return found != notes.end() ? &*found : nullptr;
}

std::uint64_t Side::region_calls_in(const RunSeries& total) const {
  if (total.native) return native_region_calls;
  return translated && !is_old_file() ? 0 : region_calls;
}

OutputStreams Side::streams() const {
  return {is_old_file() ? StreamKind::null : stream_kind_named(control_of(controls, "output")),
          stream_kind_named(control_of(controls, "errors")), control_of(controls, "terminal_size")};
}

bool Side::may_vary(const RunSeries& own) const {
  if (!own.is_deterministic()) return true;
  const auto first = first_run.find(own.quantity);
  return first != first_run.end() && !own.values.empty() && first->second != own.values.back();
}

std::string Side::name() const {
  return directory.empty() ? operand : fmt::format("{} in {}", operand, directory);
}

}  // namespace perftally::tool
