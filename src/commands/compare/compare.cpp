#include "commands/compare/comparison.hpp"

#include <fmt/core.h>

#include <unordered_set>

#include "base/text.hpp"
#include "commands/compare/judging/checks.hpp"
#include "commands/compare/judging/judgement.hpp"
#include "commands/compare/running/operands.hpp"
#include "os/files/output_file.hpp"

namespace perftally::tool {
namespace {

Result<void> check_request(std::span<const Side> sides, const CompareOptions& options) {
  const bool has_command = !std::ranges::all_of(sides, &Side::saved);
  if (has_command && lists_event(options.events, std::string{wall_time}))
    return objection("wall-time is no event for -e", "use --time instead");
  if (options.times_runs() && std::ranges::any_of(sides, &Side::saved)) {
    return objection("--time cannot time a saved result", "compare the commands themselves");
  }
  if ((!options.only_in.empty() || options.geometry) && !has_command) {
    return objection("--only-in and --geometry cannot change a saved result",
                     "give them to `stat --save`, or compare the commands themselves");
  }
  if (!options.input.empty() && options.input != "/dev/null" && os::is_stream(options.input)) {
    return objection(fmt::format("--input: the first run would drain {}", options.input),
                     "save its contents in a file, and name that");
  }
  return {};
}

Result<void> check_not_empty(const CandidateResult& result, std::span<const Side> sides) {
  const auto is_judged = [](const CountChange& one) {
    return one.direction != Direction::unavailable;
  };
  if (std::ranges::any_of(result.changes, is_judged)) return {};
  Error error{Errc::unsupported,
              fmt::format("no event was counted for both {} and {}", sides.front().name(),
                          sides[result.side].name()),
              "count both with the same -e; `perftally doctor` says what works here"};
  for (const RunSeries& series : sides[result.side].series) {
    if (!series.values.empty()) continue;
    error.cause += fmt::format(": {}: {}", series.quantity.name(), series.reason);
    break;
  }
  return error;
}

/// If the whole program lacks the event too, the note names no region, and so is shown only once.
std::string note_on_gap(const Side& side, const RunSeries& gap) {
  const RunSeries* whole = side.find({.event = gap.quantity.event});
  const RunSeries& cause = whole != nullptr && whole->values.empty() ? *whole : gap;
  return fmt::format("{} is unavailable for {}: {}", cause.quantity.name(), side.name(),
                     cause.reason);
}

/// The sources of noise that --repeatable removed. Empty if the side does not record them.
std::string what_was_fixed(const Side& side) {
  if (!side.controls.contains("random")) return "";
  std::vector<std::string> fixed{"the environment"};
  if (control_of(side.controls, "aslr") == "off") fixed.emplace_back("addresses");
  if (control_of(side.controls, "hash_seeds") == "fixed") fixed.emplace_back("hash seeds");
  if (control_of(side.controls, "random") == "fixed") {
    fixed.emplace_back("random bytes from getrandom and /dev/urandom");
    if (side.native_runs > 0) fixed.back() += " except in the native runs";
  }
  return join(fixed, ", ");
}

std::vector<std::string> notes_on_fixing(std::span<const Side> sides) {
  const std::string first = what_was_fixed(sides.front());
  const bool alike =
      std::ranges::all_of(sides, [&](const Side& side) { return what_was_fixed(side) == first; });
  std::vector<std::string> notes;
  for (const Side& side : alike ? sides.first(1) : sides) {
    if (const std::string fixed = what_was_fixed(side); !fixed.empty())
      notes.push_back(
          fmt::format("fixed in every run{}: {}", alike ? "" : " of " + side.name(), fixed));
  }
  return notes;
}

std::vector<std::string> notes_of(const Comparison& comparison) {
  std::vector<std::string> notes = notes_on_fixing(comparison.sides);
  std::unordered_set<std::string> seen;
  const auto add = [&](const std::string& note) {
    if (seen.insert(note).second) notes.push_back(note);
  };
  const Side& baseline = comparison.sides.front();
  if (const std::string function = control_of(baseline.controls, "only_in"); !function.empty()) {
    add(fmt::format("only '{}' and what it calls were counted{}", function,
                    baseline.timed_runs > 0 ? ", but the whole program was timed" : ""));
  }
  if (const auto& events = baseline.native_events; !events.empty()) {
    add(join(std::vector<std::string>{events.begin(), events.end()}, ", ") +
        ": from native runs, without the translator");
  }
  for (const CandidateResult& result : comparison.candidates) {
    for (const CountChange& change : result.changes) {
      const std::string& event = change.quantity().event;
      if (change.has(Flag::perturbed)) add(event + " includes perftally's work");
      if (change.has(Flag::proxy)) add(event + " is a proxy: the CPU has only an event near it");
      if (change.has(Flag::disturbed)) add(event + " was disturbed, and may include other work");
      if (change.direction != Direction::unavailable) continue;
      const bool in_baseline = change.baseline.values.empty();
      add(note_on_gap(comparison.sides[in_baseline ? 0 : result.side],
                      in_baseline ? change.baseline : change.candidate));
    }
    if (result.function_event.empty() && comparison.gate == Gate::exceeded)
      add("to see which functions moved, count with --engine soft, and save with --by function");
  }
  for (const Side& side : comparison.sides) {
    for (const auto& [text, kind] : side.notes) {
      // notes_on_fixing() has already said what --repeatable did.
      const bool said = kind == NoteKind::repeatable_setup ||
                        (kind == NoteKind::random_not_fixed && side.native_runs > 0);
      if (!said) add(text);
    }
  }
  return notes;
}

Gate worst_gate(const Comparison& comparison) {
  Gate worst = Gate::none;
  for (const CandidateResult& result : comparison.candidates) {
    for (const CountChange& change : result.changes) worst = std::max(worst, change.gate);
  }
  return worst;
}

Result<Comparison> run_and_judge(std::vector<Side> sides, const CompareOptions& options,
                                 StreamKind assumed_errors, const RunProgress& on_progress) {
  PERFTALLY_TRY(run_rounds(sides, options, assumed_errors, on_progress));
  PERFTALLY_TRY(check_comparable(sides, options));

  Comparison comparison{.sides = std::move(sides)};
  for (std::size_t side = 1; side < comparison.sides.size(); ++side) {
    CandidateResult result = judge_candidate(comparison.sides, side, options);
    PERFTALLY_TRY(check_not_empty(result, comparison.sides));
    comparison.candidates.push_back(std::move(result));
  }
  comparison.gate = worst_gate(comparison);
  return comparison;
}

/// Whether the instruction count is exactly the baseline's. That does not happen by chance, so the
/// command then ran under the same conditions as the baseline.
bool reproduces_baseline(const CandidateResult& result) {
  return std::ranges::any_of(result.changes, [](const CountChange& change) {
    return change.quantity().event.starts_with("instr") && !change.quantity().region &&
           change.direction == Direction::same;
  });
}

/// Makes a limit inconclusive if its verdict differs in `other`, where standard error was `errors`.
void doubt_disagreements(Comparison& with_pipe, const Comparison& other, StreamKind errors) {
  for (std::size_t index = 0; index < other.candidates.size(); ++index) {
    const std::vector<CountChange>& others = other.candidates[index].changes;
    for (CountChange& change : with_pipe.candidates[index].changes) {
      if (!change.limit || change.gate == Gate::inconclusive) continue;
      const auto same = std::ranges::find(others, change.quantity(), &CountChange::quantity);
      if (same != others.end() && same->gate == change.gate) continue;
      change.gate = Gate::inconclusive;
      change.doubt = objection(
          fmt::format("the verdict depends on whether standard error is a pipe or {}, and "
                      "the older {} does not say which it had",
                      phrase_for(errors), with_pipe.sides.front().name()),
          "save it again");
    }
  }
  with_pipe.gate = worst_gate(with_pipe);
}

/// An old baseline does not record where its standard error went. That matters: Node does 6% more
/// work for a pipe than for a file. So a verdict must hold for a pipe, a file and a terminal.
Result<Comparison> judge_with_any_errors(const std::vector<Side>& sides,
                                         const CompareOptions& options,
                                         const RunProgress& on_progress) {
  const auto shows_kind = [](const Comparison& comparison) {
    return std::ranges::all_of(comparison.candidates, reproduces_baseline);
  };
  auto with_pipe = run_and_judge(sides, options, StreamKind::pipe, on_progress);
  if (!with_pipe || options.limits.empty() || with_pipe->gate == Gate::inconclusive ||
      shows_kind(*with_pipe))
    return with_pipe;
  for (const StreamKind errors : {StreamKind::file, StreamKind::terminal}) {
    auto other = run_and_judge(sides, options, errors, on_progress);
    if (!other || shows_kind(*other)) return other;
    doubt_disagreements(*with_pipe, *other, errors);
  }
  return with_pipe;
}

}  // namespace

Result<Comparison> compare(const CompareOptions& options, const RunProgress& on_progress) {
  auto sides = sides_of(options);
  PERFTALLY_TRY(sides);
  PERFTALLY_TRY(check_request(*sides, options));
  even_out_paths(*sides);
  const bool errors_unknown =
      sides->front().is_old_file() && !std::ranges::all_of(*sides, &Side::saved);
  auto comparison = errors_unknown
                        ? judge_with_any_errors(*sides, options, on_progress)
                        : run_and_judge(std::move(*sides), options, StreamKind::pipe, on_progress);
  PERFTALLY_TRY(comparison);
  comparison->warnings = warnings_on(*comparison);
  comparison->notes = notes_of(*comparison);
  return comparison;
}

}  // namespace perftally::tool
