// The warnings that `compare` prints with its result.

#include <fmt/core.h>

#include <cmath>
#include <filesystem>
#include <set>

#include "base/text.hpp"
#include "commands/compare/judging/checks.hpp"
#include "commands/compare/judging/doubts.hpp"

namespace perftally::tool {
namespace {

std::optional<Error> on_first_run(const Side& side) {
  for (const RunSeries& series : side.series) {
    if (std::optional<Error> cold = unlike_first_run(side, series.quantity)) return cold;
  }
  return std::nullopt;
}

std::optional<Error> on_null_output(const Side& baseline, const Side& candidate) {
  const Side& saved = baseline.saved ? baseline : candidate;
  const bool both_older = baseline.is_old_file() && candidate.is_old_file();
  if (!saved.saved || both_older || saved.streams().output != StreamKind::null) return std::nullopt;
  return objection(
      fmt::format("the output of {} {} to /dev/null, where programs such as grep skip work",
                  saved.name(), saved.is_old_file() ? "is taken to have gone" : "went"),
      "save it again with its output in a file, as in `>log 2>&1`");
}

std::optional<Error> on_controls(const Side& side) {
  if (side.repeatable || !side.saved) return std::nullopt;
  return objection(side.name() +
                       " was saved without --repeatable, so its counts depend on the "
                       "environment and on chance",
                   "save it with `perftally stat --repeatable`");
}

std::optional<Error> on_machines(const Side& baseline, const Side& candidate) {
  const auto cpu_of = [](const Side& side) {
    return fmt::format("{} {}", side.machine.arch, side.machine.cpu);
  };
  std::string before = cpu_of(baseline);
  std::string after = cpu_of(candidate);
  // A hypervisor may give several generations one name.
  if (before == after && !baseline.machine.id.empty() && !candidate.machine.id.empty()) {
    before = baseline.machine.id;
    after = candidate.machine.id;
  }
  if (before == after) return std::nullopt;
  return objection(
      fmt::format("the CPUs differ, and libraries choose their code by the CPU: {} for "
                  "{}, and {} for {}",
                  before, baseline.name(), after, candidate.name()),
      "count both on one machine");
}

std::optional<Error> on_variables(const Side& baseline, const Side& candidate) {
  const auto& before = baseline.passed_variables;
  const auto& after = candidate.passed_variables;
  if (!before || !after || *before == *after) return std::nullopt;
  const auto list = [](const auto& names) { return names.empty() ? "none" : join(names, ", "); };
  return objection(fmt::format("the variables that were passed on differ: {} for {}, and {} for {}",
                               list(*before), baseline.name(), list(*after), candidate.name()),
                   "give both the same --env");
}

/// The canonical paths of the side's directory and of each word of its command. A word that names
/// no file gives an empty string.
std::vector<std::string> real_paths(const Side& side) {
  std::error_code missing;
  const auto directory =
      std::filesystem::canonical(side.directory.empty() ? "." : side.directory, missing);
  std::vector<std::string> paths{directory};
  for (const std::string& word : side.command) {
    const bool is_path = paths.size() > 1 || word.find('/') != std::string::npos;
    paths.push_back(is_path ? std::filesystem::canonical(directory / word, missing).string() : "");
  }
  return paths;
}

std::optional<Error> on_paths(const Side& baseline, const Side& candidate) {
  const bool saved = baseline.saved || candidate.saved;
  const auto before = saved ? baseline.command : real_paths(baseline);
  const auto after = saved ? candidate.command : real_paths(candidate);
  for (std::size_t at = 0; at < std::min(before.size(), after.size()); ++at) {
    if (before[at].size() == after[at].size() || before[at].find('/') == std::string::npos ||
        after[at].find('/') == std::string::npos)
      continue;
    return objection(
        fmt::format("the paths {} and {} differ in length, which moves the counts of a "
                    "program that looks at them",
                    before[at], after[at]),
        "give them names of one length, such as base and head");
  }
  return std::nullopt;
}

std::optional<Error> on_time(const CandidateResult& result, const Side& candidate) {
  const auto time = std::ranges::find(result.changes, Quantity{.event = std::string{wall_time}},
                                      &CountChange::quantity);
  auto work = std::ranges::find_if(result.changes, [](const CountChange& change) {
    return change.quantity().event.starts_with("instructions") && !change.quantity().region;
  });
  if (work == result.changes.end()) work = result.changes.begin();
  if (time == result.changes.end() || !time->interval || !work->interval) return std::nullopt;

  // Time may change less than the work does, but not in the other direction or much more.
  constexpr double slack = 5;  // Both are in percent.
  constexpr double trifle = 1;
  const bool opposite = (time->interval->low > 0 && work->interval->high < -trifle) ||
                        (time->interval->high < 0 && work->interval->low > trifle);
  const bool farther = time->interval->low > 2 * std::max(work->interval->high, 0.0) + slack ||
                       time->interval->high < 2 * std::min(work->interval->low, 0.0) - slack;
  if (!opposite && !farther) return std::nullopt;
  return objection(
      fmt::format("time and {0} disagree for {1}: {2:+.1f}% time, but {3:+.1f}% {0}. "
                  "Counts do not see stalls, contention or waiting",
                  work->quantity().event, candidate.name(), time->percent, work->percent),
      "look for cache misses, false sharing, locks or I/O");
}

std::optional<Error> on_change(const CountChange& change) {
  if (change.direction == Direction::unavailable) return std::nullopt;
  if (change.has(Flag::partial))
    return objection("some of the work was not counted", "see the notes of `perftally stat`");
  if (change.baseline.only_mean_saved || change.candidate.only_mean_saved) {
    return objection("an older version saved only the mean of each region's runs",
                     "save it again, or compare the commands");
  }
  if (change.interval) {
    const bool has_lone_value =
        std::min(change.baseline.values.size(), change.candidate.values.size()) == 1;
    const bool all_lone = change.baseline.values.size() + change.candidate.values.size() == 2;
    if (change.limit && all_lone) {
      return objection(
          "one value a side is taken as exact, though threads or clocks make counts vary",
          "make more runs: save with `stat -r 3`, or compare the commands");
    }
    if (change.exact || !has_lone_value) return std::nullopt;
    return objection("a side with one value is taken to be as noisy as the other",
                     "save it with `stat -r 10`, or compare the commands");
  }
  return objection("one value a side does not show how noisy a count is",
                   "make more runs: save with `stat -r 10`, or compare the commands");
}

}  // namespace

std::vector<Error> warnings_on(const Comparison& comparison) {
  std::vector<Error> warnings;
  std::set<std::string> causes;
  const auto add = [&](std::optional<Error> warning) {
    if (warning && causes.insert(warning->cause).second) warnings.push_back(std::move(*warning));
  };
  for (const Side& side : comparison.sides) {
    add(on_first_run(side));
    add(on_controls(side));
    if (side.outdated) add(outdated_result(side.name()));
  }
  for (const CandidateResult& result : comparison.candidates) {
    const Side& candidate = comparison.sides[result.side];
    add(on_time(result, candidate));
    add(on_machines(comparison.sides.front(), candidate));
    for (Error& mismatch : mismatches(comparison.sides.front(), candidate)) add(mismatch);
    add(on_variables(comparison.sides.front(), candidate));
    add(on_null_output(comparison.sides.front(), candidate));
    add(on_paths(comparison.sides.front(), candidate));
    for (const CountChange& change : result.changes) add(on_change(change));
  }
  return warnings;
}

}  // namespace perftally::tool
