#include "commands/compare/running/rounds.hpp"

#include <cmath>
#include <filesystem>
#include <set>

#include "commands/compare/judging/interval.hpp"
#include "commands/compare/judging/judgement.hpp"
#include "commands/compare/judging/refusals.hpp"
#include "commands/compare/running/runner.hpp"
#include "engines/soft/geometry.hpp"

namespace perftally::tool {
namespace {

constexpr const char* usual_events = "instructions,cycles,branches,loads,stores";
/// Equal counts prove less of a counter than of the translator: few page faults agree by chance.
constexpr std::size_t rounds_if_exact = 2;
constexpr std::size_t rounds_if_equal = 5;
constexpr double usual_margin = 0.5;

const Side* first_saved(std::span<const Side> sides) {
  const auto found = std::ranges::find(sides, true, &Side::saved);
  return found != sides.end() ? &*found : nullptr;
}

std::string events_to_count(const CompareOptions& options, const Side* saved) {
  std::string list = options.events;
  const auto asked = listed_events(list);
  std::set<std::string> listed{asked.begin(), asked.end()};
  const auto add = [&](const std::string& event) {
    if (event != wall_time && listed.insert(event).second)
      list += (list.empty() ? "" : ",") + event;
  };
  if (list.empty() && saved != nullptr) {
    for (const RunSeries& series : saved->series) {
      if (!series.quantity.region && !series.values.empty()) add(series.quantity.event);
    }
  }
  if (list.empty()) {
    for (const std::string& event : listed_events(usual_events)) add(event);
  }
  for (const Limit& limit : options.limits) add(limit.quantity.event);
  return list;
}

/// What the flags leave open is as it was for `saved`.
Result<void> follow(const Side& saved, MeasureOptions& stat) {
  // Whether this runner has a PMU must not decide whether the result can be matched.
  if (stat.engine == Engine::automatic && stat.only_in.empty() && !stat.geometry)
    stat.engine = saved.translated ? Engine::soft : Engine::perf;
  // The dynamic loader alone does more work for each variable.
  stat.repeatable = saved.repeatable || !stat.variables.empty();
  // It shows in /proc/self/maps, which Rust's programs and many of GNU's read as they start.
  stat.by_function_if_soft = !saved.functions.empty();
  if (stat.only_in.empty()) stat.only_in = control_of(saved.controls, "only_in");
  const bool has_model = std::ranges::any_of(saved.series, [&](const RunSeries& series) {
    return series.status == Status::modelled && lists_event(stat.events, series.quantity.event);
  });
  if (stat.geometry || !has_model || control_of(saved.controls, "geometry").empty()) return {};
  const auto geometry =
      soft::parse_geometry(control_of(saved.controls, "geometry"), translator::usual_geometry);
  PERFTALLY_TRY(geometry);
  stat.geometry = *geometry;
  return {};
}

/// It must mean the same from each side's directory.
std::string from_anywhere(const std::string& path) {
  std::error_code ignored;
  return path.empty() ? path : std::filesystem::absolute(path, ignored).string();
}

Result<MeasureOptions> counting_options(const CompareOptions& options, const Side* saved) {
  MeasureOptions stat{.events = events_to_count(options, saved),
                      .event_dir = from_anywhere(options.event_dir),
                      .engine = options.engine,
                      .repeatable = true,
                      .by_function_if_soft = true,
                      .only_in = options.only_in,
                      .geometry = options.geometry,
                      .variables = options.variables,
                      .input = from_anywhere(options.input)};
  if (saved != nullptr) PERFTALLY_TRY(follow(*saved, stat));
  return stat;
}

/// The counted runs; or the native ones, for the time and for the kernel's events.
class Phase {
 public:
  Phase(std::span<Side> sides, const CompareOptions& options, bool native, MeasureOptions stat,
        SideRunner& runner, const RunProgress& on_progress)
      : sides_(sides),
        options_(options),
        native_(native),
        stat_(std::move(stat)),
        runner_(runner),
        on_progress_(on_progress) {
    for (Side& side : sides) {
      if (!side.saved) commands_.push_back(&side);
    }
  }

  Result<void> run() {
    if (options_.runs > 0) return run_until(options_.runs);
    PERFTALLY_TRY(run_until(std::min(rounds_if_exact, options_.most_runs)));
    if (repeats_exactly(true) && !has_limit()) return {};
    // A program with two possible counts gives the same one twice, half of the time.
    PERFTALLY_TRY(run_until(std::min(rounds_if_equal, options_.most_runs)));
    if (repeats_exactly(false) && !would_not_pass()) return {};
    PERFTALLY_TRY(run_until(std::min(pilot_rounds, options_.most_runs)));
    return run_until(rounds_needed());
  }

 private:
  /// With limits, only they decide how long it takes.
  [[nodiscard]] bool matters(const RunSeries& series) const {
    if (series.values.empty() || series.native != native_) return false;
    return series.quantity.event == wall_time || options_.limits.empty() ||
           options_.limit_on(series.quantity) != nullptr;
  }

  [[nodiscard]] bool has_limit() const {
    return std::ranges::any_of(options_.limits, [&](const Limit& limit) {
      const RunSeries* series = commands_.front()->find(limit.quantity);
      return series != nullptr && matters(*series);
    });
  }

  /// Few changes are stopped, so it costs little to be surer of those.
  [[nodiscard]] bool would_not_pass() const {
    return std::ranges::any_of(sides_.subspan(1), [&](const Side& side) {
      return std::ranges::any_of(options_.limits, [&](const Limit& limit) {
        const Change change = change_in(limit.quantity, sides_.front(), side, &limit);
        return change.candidate.native == native_ && change.gate > Gate::passed;
      });
    });
  }

  [[nodiscard]] bool repeats_exactly(bool only_deterministic) const {
    return std::ranges::all_of(commands_, [&](const Side* side) {
      return std::ranges::all_of(side->series, [&](const RunSeries& series) {
        return !matters(series) ||
               (all_equal(series.values) && (!only_deterministic || !side->may_vary(series)));
      });
    });
  }

  [[nodiscard]] std::size_t rounds_needed() const {
    std::size_t rounds = 0;
    for (const Side& side : sides_.subspan(1)) {
      if (side.saved && sides_.front().saved) continue;  // No run makes those surer.
      for (const RunSeries& after : side.series) {
        const RunSeries* before = sides_.front().find(after.quantity);
        if (!matters(after) || before == nullptr || before->values.empty()) continue;
        const Limit* limit = options_.limit_on(after.quantity);
        const double margin = limit != nullptr ? std::abs(limit->percent) / 2 : usual_margin;
        rounds = std::max(rounds,
                          rounds_for(before->values, after.values, pairing_of(sides_.front(), side),
                                     margin, options_.most_runs));
      }
    }
    return std::min(rounds, options_.most_runs);
  }

  Result<void> run_until(std::size_t rounds) {
    const std::size_t all = options_.warmups + rounds;
    const std::size_t width = commands_.size();
    for (; round_ < all; ++round_) {
      for (std::size_t turn = 0; turn < width; ++turn) {
        on_progress_(round_ * width + turn, all * width);
        // Each goes first as often as the others.
        PERFTALLY_TRY(run_side(*commands_[(round_ + turn) % width]));
      }
      // What will be refused is better refused now.
      if (round_ == options_.warmups) PERFTALLY_TRY(check_comparable(sides_, options_));
    }
    return {};
  }

  Result<void> run_side(Side& side) {
    const auto result = runner_.run(side, stat_);
    PERFTALLY_TRY(result);
    if (round_ == 0) {
      // A saved result cannot be run again, and is only like a command that is counted as it was.
      if (!native_ && commands_.size() == sides_.size()) side.set_native_events(*result);
      side.set_first_run(*result, native_);
    }
    if (round_ >= options_.warmups)
      native_ ? side.add_native_run(*result, options_.time) : side.add_run(*result);
    return {};
  }

  std::span<Side> sides_;
  std::vector<Side*> commands_;
  const CompareOptions& options_;
  bool native_;
  MeasureOptions stat_;
  SideRunner& runner_;
  const RunProgress& on_progress_;
  std::size_t round_ = 0;  ///< Warm-ups included.
};

}  // namespace

Result<void> run_rounds(std::span<Side> sides, const CompareOptions& options,
                        StreamKind assumed_errors, const RunProgress& on_progress) {
  if (std::ranges::all_of(sides, &Side::saved)) return {};
  const Side* saved = first_saved(sides);
  OutputStreams streams = saved != nullptr ? saved->streams() : OutputStreams{};
  if (saved != nullptr && saved->predates_output_control()) streams.errors = assumed_errors;
  // Node, for one, takes /dev/null for a file.
  if (options.show_output && streams.errors == StreamKind::null) streams.errors = StreamKind::file;
  auto runner = SideRunner::create(streams, options.show_output);
  PERFTALLY_TRY(runner);
  const auto counting = counting_options(options, saved);
  PERFTALLY_TRY(counting);
  PERFTALLY_TRY(Phase(sides, options, false, *counting, *runner, on_progress).run());

  const bool counts_natively =
      std::ranges::any_of(sides, [](const Side& side) { return !side.native_events.empty(); });
  if (!options.time && !counts_natively) return {};
  const MeasureOptions native{.events = counts_natively ? counting->events : "task-clock",
                              .event_dir = counting->event_dir,
                              .engine = Engine::perf,
                              .repeatable = true,
                              .variables = counting->variables,
                              .input = counting->input};
  return Phase(sides, options, true, native, *runner, on_progress).run();
}

}  // namespace perftally::tool
