// The checks that make `compare` refuse a comparison or a limit.

#include <fmt/core.h>

#include "base/text.hpp"
#include "commands/compare/judging/checks.hpp"
#include "commands/compare/judging/doubts.hpp"
#include "results/same_meaning.hpp"

namespace perftally::tool {
namespace {

Error absent_from(const Side& side, const Quantity& quantity) {
  constexpr std::size_t most_listed = 20;
  std::vector<std::string> regions;
  bool has_region = !quantity.region;
  for (const RunSeries& series : side.series) {
    const auto& region = series.quantity.region;
    has_region = has_region || region == quantity.region;
    if (region && regions.size() < most_listed && std::ranges::count(regions, *region) == 0)
      regions.push_back(*region);
  }
  if (has_region) {
    return {Errc::not_found, fmt::format("{} has no count of {}", side.name(), quantity.name()),
            fmt::format("save it again with -e {}; names must be spelled alike", quantity.event)};
  }
  return {Errc::not_found, fmt::format("{} has no region '{}'", side.name(), *quantity.region),
          regions.empty() ? "mark it in the program with perftally::Region"
                          : "name one of its regions: " + join(regions, ", ")};
}

Result<void> check_flags(const Side& side, const RunSeries& series, const std::string& subject) {
  if (series.flags.has(Flag::partial)) {
    const Note* why = side.find_note(NoteKind::uncounted_work);
    const auto [cause, fix] = split_reason(why != nullptr ? ": " + why->text : "");
    return Error{Errc::unsupported, subject + ": some of the work was not counted" + cause,
                 fix.empty() ? "see the notes of `perftally stat` on that command" : fix};
  }
  if (series.flags.has(Flag::disturbed)) {
    return Error{Errc::unsupported, subject + ": it was disturbed, and may include other work",
                 "see the notes of `perftally stat` on that command, or use --engine soft"};
  }
  const bool from_kernel = series.engine != "soft" && series.engine != "direct";
  if (from_kernel && side.translated && !series.native) {
    return Error{Errc::unsupported, subject + ": it includes the translator's work",
                 "save that event with --engine perf, or compare the commands themselves"};
  }
  const bool is_bounded =
      from_kernel && !series.quantity.region && has_bounded_overhead(side, series);
  if (!series.flags.has(Flag::perturbed) || is_bounded) return {};
  return Error{Errc::unsupported, subject + ": it includes perftally's work",
               "see the notes of `perftally stat` on that command"};
}

Result<void> check_gated(const Side& side, const Quantity& quantity) {
  // The native runs come later, and are checked then.
  if (side.native_events.contains(quantity.event) && side.native_runs == 0) return {};
  const RunSeries* series = side.find(quantity);
  if (series == nullptr) return absent_from(side, quantity);
  const std::string subject = fmt::format("cannot judge {} of {}", quantity.name(), side.name());
  if (series->values.empty()) {
    auto [cause, fix] = split_reason(series->reason);
    return Error{Errc::unsupported, fmt::format("{}, which is unavailable: {}", subject, cause),
                 fix.empty() ? "put the limit on an event that can be counted" : std::move(fix)};
  }
  // A count of 0 would pass any limit, although the function may merely have been inlined.
  const std::string function = control_of(side.controls, "only_in");
  if (!quantity.region && side.find_note(NoteKind::never_called) != nullptr)
    return Error{Errc::not_found, fmt::format("{}: '{}' was never called", subject, function),
                 "mark it noinline, or give --only-in its caller"};
  return check_flags(side, *series, subject);
}

Result<void> check_alike(const Side& baseline, const Side& candidate,
                         const CompareOptions& options) {
  for (const RunSeries& after : candidate.series) {
    const RunSeries* before = baseline.find(after.quantity);
    if (before == nullptr || before->values.empty() || after.values.empty()) continue;
    const auto differs = [&](std::string_view how, std::string_view a, std::string_view b,
                             const char* fix) {
      return objection(
          fmt::format("{} was counted {}: {} for {}, and {} for {}", after.quantity.name(), how, a,
                      baseline.name(), b, candidate.name()),
          fix);
    };
    if (before->engine != after.engine) {
      return differs("by different engines", before->engine, after.engine,
                     "count both with the same --engine");
    }
    if (before->label.counted_as != after.label.counted_as) {
      return differs("as different events", before->label.counted_as, after.label.counted_as,
                     "ask both for the same modes, as in instructions:u");
    }
    if (before->flags.has(Flag::proxy) != after.flags.has(Flag::proxy) &&
        options.limit_on(after.quantity) != nullptr) {
      const auto kind_of = [](const RunSeries& series) {
        return series.flags.has(Flag::proxy) ? "a proxy" : "the event itself";
      };
      return differs("as different events", kind_of(*before), kind_of(after),
                     "count both on one machine");
    }
    if (before->label.unit != after.label.unit || before->label.scale != after.label.scale) {
      const auto unit_of = [](const RunSeries& series) {
        return std::string{trim(fmt::format("{} {}", series.label.scale, series.label.unit))};
      };
      return differs("in different units", unit_of(*before), unit_of(after),
                     "count both on one machine");
    }
  }
  if (baseline.translated == candidate.translated) return {};
  // The kernel's events would have the translator's work in them on one side only.
  const bool first = baseline.translated;
  return objection(
      fmt::format("they ran on different engines: {} under soft, and {} natively",
                  (first ? baseline : candidate).name(), (first ? candidate : baseline).name()),
      "count both with the same --engine");
}

/// Without its input, a side has no work to do and would pass any limit.
Result<void> check_same_input(const Side& one, const Side& other) {
  for (const auto& [fed, starved] : {std::pair{&one, &other}, {&other, &one}}) {
    if (control_of(fed->controls, "input") != "given" ||
        control_of(starved->controls, "input") != "none")
      continue;
    return objection(
        fmt::format("{} had a standard input, and {} none", fed->name(), starved->name()),
        "give both the same, with --input FILE");
  }
  return {};
}

std::string extent_counted(const Side& side) {
  const std::string kind =
      side.whole_cpus ? "whole CPUs" : (side.attached ? "a running process" : "a program");
  return side.merged > 1 ? fmt::format("the sum of {} counts of {}", side.merged, kind)
                         : "a count of " + kind;
}

std::string destination(const Side& side, const std::string& stream) {
  const std::string word = control_of(side.controls, stream);
  const StreamKind kind = stream_kind_named(word);
  if (name_of(kind) != word) return "several kinds of file";  // In a merged result.
  if (kind == StreamKind::terminal)
    return "a terminal of " + control_of(side.controls, "terminal_size");
  return std::string{phrase_for(kind)};
}

std::optional<Error> stream_mismatch(const Side& baseline, const Side& candidate,
                                     const std::string& stream) {
  if (!baseline.controls.contains(stream) || !candidate.controls.contains(stream) ||
      destination(baseline, stream) == destination(candidate, stream))
    return std::nullopt;
  return objection(
      fmt::format("the {} of {} went to {}, and of {} to {}, which changes what programs do",
                  stream, baseline.name(), destination(baseline, stream), candidate.name(),
                  destination(candidate, stream)),
      "save both with the same redirections, such as `>log 2>&1`");
}

}  // namespace

std::vector<Error> mismatches(const Side& baseline, const Side& candidate) {
  std::vector<Error> found;
  if (candidate.outdated && candidate.operand != baseline.operand)
    found.push_back(outdated_result(candidate.name()));
  if (extent_counted(baseline) != extent_counted(candidate)) {
    found.push_back(
        objection(fmt::format("{} is {}, and {} is {}", baseline.name(), extent_counted(baseline),
                              candidate.name(), extent_counted(candidate)),
                  "count both in the same way"));
  }
  for (const auto& [side, other] : {std::pair{&baseline, &candidate}, {&candidate, &baseline}}) {
    if (const std::string cause = control_of(side->controls, "cut_short"); !cause.empty()) {
      found.push_back(objection(fmt::format("{} cut the command of {} short", cause, side->name()),
                                "let it run to its end, and save it again"));
    }
    if (side->repeatable && !other->repeatable) {
      found.push_back(
          objection(fmt::format("{} had the fixed environment of --repeatable, and {} did not",
                                side->name(), other->name()),
                    "save with `perftally stat --repeatable`"));
    }
  }
  if (auto mismatch = stream_mismatch(baseline, candidate, "output")) {
    found.push_back(std::move(*mismatch));
  } else if (baseline.saved && candidate.saved) {
    if (auto errors = stream_mismatch(baseline, candidate, "errors"))
      found.push_back(std::move(*errors));
  }
  return found;
}

Result<void> check_comparable(std::span<const Side> sides, const CompareOptions& options) {
  for (const Side& side : sides) {
    PERFTALLY_TRY(check_alike(sides.front(), side, options));
    PERFTALLY_TRY(check_same_meaning({sides.front().name(), sides.front().controls},
                                     {side.name(), side.controls}));
    PERFTALLY_TRY(check_same_input(sides.front(), side));
    for (const Limit& limit : options.limits) {
      if (limit.quantity.name() != wall_time) PERFTALLY_TRY(check_gated(side, limit.quantity));
    }
    if (options.limits.empty()) continue;
    if (const auto found = mismatches(sides.front(), side); !found.empty()) return found.front();
  }
  return {};
}

}  // namespace perftally::tool
