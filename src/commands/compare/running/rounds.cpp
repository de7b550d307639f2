#include "commands/compare/running/rounds.hpp"

#include <cmath>
#include <filesystem>
#include <set>

#include "commands/compare/judging/checks.hpp"
#include "commands/compare/judging/interval.hpp"
#include "commands/compare/judging/judgement.hpp"
#include "commands/compare/running/runner.hpp"
#include "engines/soft/geometry.hpp"

namespace perftally::tool {
namespace {

constexpr const char* usual_events = "instructions,cycles,branches,loads,stores";
/// How many equal rounds show that a count repeats. A perf counter needs more rounds than the soft
/// engine, since small counts such as page faults often agree by chance.
constexpr std::size_t rounds_if_exact = 2;
constexpr std::size_t rounds_if_equal = 5;
constexpr double usual_margin = 0.5;  ///< In percent: the precision to aim for without a limit.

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

/// Makes a path absolute, since each side may run in a different directory.
std::string from_anywhere(const std::string& path) {
  std::error_code ignored;
  return path.empty() ? path : std::filesystem::absolute(path, ignored).string();
}

/// The sizes for the cache and predictor models: those of --geometry, or else those of `saved`.
Result<std::optional<translator::Geometry>> geometry_for(const CompareOptions& options,
                                                         const std::string& events,
                                                         const Side& saved) {
  const std::string sizes = control_of(saved.controls, "geometry");
  const bool has_model = std::ranges::any_of(saved.series, [&](const RunSeries& series) {
    return series.status == Status::modelled && lists_event(events, series.quantity.event);
  });
  if (options.geometry || !has_model || sizes.empty()) return options.geometry;
  const auto geometry = soft::parse_geometry(sizes, translator::usual_geometry);
  PERFTALLY_TRY(geometry);
  return std::optional{*geometry};
}

/// The options of the main runs. Whatever the flags leave open is taken from `saved`, if not null.
Result<MeasureOptions> counting_options(const CompareOptions& options, const Side* saved) {
  const std::string events = events_to_count(options, saved);
  const auto geometry = saved != nullptr ? geometry_for(options, events, *saved) : options.geometry;
  PERFTALLY_TRY(geometry);
  // Use the saved result's engine, whether or not this machine has a PMU.
  const bool follows_engine = saved != nullptr && options.engine == Engine::automatic &&
                              options.only_in.empty() && !options.geometry;
  return MeasureOptions{
      .events = events,
      .event_dir = from_anywhere(options.event_dir),
      .engine = follows_engine ? (saved->translated ? Engine::soft : Engine::perf) : options.engine,
      // The environment must match: even the dynamic loader does more work for each variable.
      .repeatable = saved == nullptr || saved->repeatable || !options.variables.empty(),
      // So must --by function: it changes /proc/self/maps, which Rust and many GNU programs read.
      .by_function_if_soft = saved == nullptr || !saved->functions.empty(),
      .only_in = saved != nullptr && options.only_in.empty()
                     ? control_of(saved->controls, "only_in")
                     : options.only_in,
      .geometry = *geometry,
      .variables = options.variables,
      .input = from_anywhere(options.input)};
}

/// Makes either the main runs or the native runs of all commands.
class RunPhase {
 public:
  RunPhase(std::span<Side> sides, const CompareOptions& options, bool native,
           MeasureOptions counting, SideRunner& runner, const RunProgress& on_progress)
      : sides_(sides),
        options_(options),
        native_(native),
        counting_(std::move(counting)),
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
    // Two equal rounds prove little: with two possible counts, that happens half of the time.
    PERFTALLY_TRY(run_until(std::min(rounds_if_equal, options_.most_runs)));
    if (repeats_exactly(false) && !would_not_pass()) return {};
    PERFTALLY_TRY(run_until(std::min(pilot_rounds, options_.most_runs)));
    return run_until(rounds_needed());
  }

 private:
  /// Whether the series' noise affects the number of rounds. If there are limits, only the wall
  /// time and the series with a limit do.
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

  /// Few changes fail a limit, so it costs little to confirm those with more rounds.
  [[nodiscard]] bool would_not_pass() const {
    return std::ranges::any_of(sides_.subspan(1), [&](const Side& side) {
      return std::ranges::any_of(options_.limits, [&](const Limit& limit) {
        const CountChange change = change_in(limit.quantity, sides_.front(), side, &limit);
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
      if (side.saved && sides_.front().saved) continue;  // Neither side can get more runs.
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
        // Rotate the order, so that each command goes first equally often.
        PERFTALLY_TRY(run_side(*commands_[(round_ + turn) % width]));
      }
      // Refuse a bad comparison after the first round, and not after the last.
      if (round_ == options_.warmups) PERFTALLY_TRY(check_comparable(sides_, options_));
    }
    return {};
  }

  Result<void> run_side(Side& side) {
    const auto result = runner_.run(side, counting_);
    PERFTALLY_TRY(result);
    if (round_ == 0) {
      // A saved result has no native runs, so a command that is compared with one has none either.
      if (!native_ && commands_.size() == sides_.size()) side.set_native_events(*result);
      side.set_first_run(*result, native_);
    }
    if (round_ >= options_.warmups)
      native_ ? side.add_native_run(*result, options_.times_runs()) : side.add_run(*result);
    return {};
  }

  std::span<Side> sides_;
  std::vector<Side*> commands_;
  const CompareOptions& options_;
  bool native_;
  MeasureOptions counting_;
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
  if (saved != nullptr && saved->is_old_file()) streams.errors = assumed_errors;
  // /dev/null cannot be read back for --show-output. A file is nearest: Node treats both alike.
  if (options.show_output && streams.errors == StreamKind::null) streams.errors = StreamKind::file;
  auto runner = SideRunner::create(streams, options.show_output);
  PERFTALLY_TRY(runner);
  const auto counting = counting_options(options, saved);
  PERFTALLY_TRY(counting);
  PERFTALLY_TRY(RunPhase(sides, options, false, *counting, *runner, on_progress).run());

  const bool counts_natively =
      std::ranges::any_of(sides, [](const Side& side) { return !side.native_events.empty(); });
  if (!options.times_runs() && !counts_natively) return {};
  const MeasureOptions native{.events = counts_natively ? counting->events : "task-clock",
                              .event_dir = counting->event_dir,
                              .engine = Engine::perf,
                              .repeatable = true,
                              .variables = counting->variables,
                              .input = counting->input};
  return RunPhase(sides, options, true, native, *runner, on_progress).run();
}

}  // namespace perftally::tool
