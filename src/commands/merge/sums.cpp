#include "commands/merge/sums.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "base/text.hpp"

namespace perftally::tool {
namespace {

/// On overflow, sets `sum` to the largest number and returns false.
bool add_to(std::uint64_t& sum, std::uint64_t more) {
  if (!__builtin_add_overflow(sum, more, &sum)) return true;
  sum = std::numeric_limits<std::uint64_t>::max();
  return false;
}

bool same_quantity(const EventLabel& a, const EventLabel& b) {
  return a.counted_as == b.counted_as && a.unit == b.unit && a.scale == b.scale;
}

std::string describe(const EventLabel& label) {
  if (label.unit.empty() && label.scale == 1) return label.counted_as;
  return fmt::format("{} in units of {}", label.counted_as,
                     trim(fmt::format("{} {}", label.scale, label.unit)));
}

}  // namespace

void SectionSummer::add(std::span<const SavedRow* const> rows, std::size_t first) {
  // A merged file lists the sources of each row. A file of `stat` is a single source.
  std::set<std::size_t> sources;
  for (const SavedRow* row : rows) sources.insert(row->sources.begin(), row->sources.end());
  if (sources.empty()) sources.insert(0);
  for (const std::size_t source : sources) sources_.push_back(first + source);

  std::map<std::string_view, std::size_t> seen;
  std::set<std::tuple<std::string_view, std::size_t, std::optional<std::uint64_t>>> timed;
  const SavedPosition* position = nullptr;
  for (const SavedRow* row : rows) {
    if (position != nullptr && *position != row->position) seen.clear();
    position = &row->position;
    const std::size_t occurrence = seen[row->count.event()]++;
    // Every CPU's row repeats the elapsed time, which must be added only once.
    if (row->count.counted_as() == "duration_time" &&
        !timed.emplace(row->count.event(), occurrence, position->interval_end_ns).second)
      continue;
    const auto [entry, is_new] = index_.try_emplace({row->count.event(), occurrence}, sums_.size());
    if (is_new) sums_.push_back({.label = row->count.label()});
    add_row(sums_[entry->second], *row, first);
  }
}

void SectionSummer::add_row(EventSum& sum, const SavedRow& row, std::size_t first) {
  const Count& count = row.count;
  const bool merged = !row.sources.empty();
  const OptionalValues values = merged ? row.values : OptionalValues{count.value()};
  // This merge may supply the missing ranks, so it decides anew whether the sum is partial.
  Measurement part = count.measurement();
  if (row.lacks_only_ranks) part.flags = Flags{part.flags.bits() & ~Flags{Flag::partial}.bits()};
  sum.total.add_flags(part.flags);
  sum.details.other_flags.insert(row.other_flags.begin(), row.other_flags.end());
  sum.details.values.resize(sources_.size());

  std::optional<std::size_t> giver;  // The first source for which the row has a value.
  std::uint64_t row_sum = 0;
  bool row_fits = true;
  for (std::size_t index = 0; index < values.size(); ++index) {
    const auto value = values[index];
    if (!value) continue;
    const std::size_t source = first + (merged ? row.sources[index] : 0);
    giver = giver.value_or(source);
    row_fits &= add_to(row_sum, *value);
    const auto slot = std::ranges::lower_bound(sources_, source) - sources_.begin();
    auto& own = sum.details.values[static_cast<std::size_t>(slot)];
    own = own.value_or(0);
    add_to(*own, *value);  // If this overflows, so does the total.
  }
  const std::string& why = giver ? row.partial_reason : count.reason();
  if (!why.empty() && sum.only_counting_off) {
    sum.details.partial_reason = why;
    sum.only_counting_off = row.counting_off;
  }
  if (!giver) return;

  if (!sum.labelled_by) sum.labelled_by = giver, sum.label = count.label();
  if (!sum.mismatch && !same_quantity(*sum.label, *count.label()))
    sum.mismatch = {*giver, count.label()};
  sum.details.engines.insert(row.engines.begin(), row.engines.end());
  if (!count.value()) {  // An earlier merge found an overflow, or else a mismatch.
    sum.fault = count.reason();
    sum.mismatched_earlier |= row_fits;
  }
  add_runs(sum, row);
  sum.total.add(part);
}

OptionalValues SectionSummer::values_of(std::size_t source) const {
  const auto found = std::ranges::lower_bound(sources_, source);
  if (found == sources_.end() || *found != source) return {};
  const auto slot = static_cast<std::size_t>(found - sources_.begin());
  OptionalValues values;
  for (const EventSum& sum : sums_)
    values.push_back(slot < sum.details.values.size() ? sum.details.values[slot] : std::nullopt);
  return values;
}

void SectionSummer::add_runs(EventSum& sum, const SavedRow& row) {
  if (row.runs.empty()) {
    // An exact count would be the same in every run. The variation of other counts is unknown.
    sum.lacks_runs |= row.count.status() != Status::exact;
    add_to(sum.in_every_run, row.count.measurement().value);
    return;
  }
  if (sum.runs.empty()) sum.runs.resize(row.runs.size(), 0);
  sum.runs.resize(std::min(sum.runs.size(), row.runs.size()));
  for (std::size_t run = 0; run < sum.runs.size(); ++run) {
    auto& total = sum.runs[run];
    const auto& more = row.runs[run];
    if (!total || !more || !add_to(*total, *more)) total.reset();
  }
}

Measurement SectionSummer::finish_sum(EventSum& sum, std::span<const SourceRun> sources,
                                      std::vector<Note>& notes) {
  Measurement total = sum.total.total();
  const auto without_value = [&](std::string reason) {
    return Measurement{.flags = total.flags, .reason = std::move(reason)};
  };
  sum.details.values.resize(sources_.size());
  std::string& gap = sum.details.partial_reason;
  if (!sum.labelled_by) return without_value(std::exchange(gap, {}));
  if (sum.mismatch) {
    const auto& [source, label] = *sum.mismatch;
    sum.fault = fmt::format("it is {} for {}, but {} for {}; fix: count it alike everywhere",
                            describe(*sum.label), name_sources({&*sum.labelled_by, 1}, sources),
                            describe(*label), name_sources({&source, 1}, sources));
  }
  if (!sum.mismatch && !sum.mismatched_earlier)
    sum.details.spread = spread_of(sum.details.values, sources_, sources);
  if (!sum.fault.empty()) return without_value(sum.fault);
  if (sum.total.overflowed()) return without_value(total.reason + "; fix: merge fewer files");

  std::vector<std::size_t> lacking;
  for (std::size_t slot = 0; slot < sources_.size(); ++slot) {
    if (!sum.details.values[slot]) lacking.push_back(sources_[slot]);
  }
  // Intervals in which counting was off are no part of the run.
  if (lacking.empty() && sum.only_counting_off) gap.clear();
  if (!lacking.empty() || !gap.empty()) {
    total.flags |= Flag::partial;
    notes.emplace_back(fmt::format("{} is partial: it has no value for {} ({})", sum.label->event,
                                   lacking.empty() ? "some intervals or CPUs of a cgroup"
                                                   : name_sources(lacking, sources),
                                   gap.empty() ? "not asked for" : gap),
                       NoteKind::uncounted_work);
  }
  if (const auto& engines = sum.details.engines; engines.size() > 1) {
    notes.emplace_back(fmt::format("{} is a sum over different engines: {}", sum.label->event,
                                   join(std::vector(engines.begin(), engines.end()), ", ")));
  }
  return total;
}

SummedSection SectionSummer::finish(std::span<const SourceRun> sources, Flags flags_of_all,
                                    std::vector<Note>& notes) && {
  SummedSection sums{.sources = sources_};
  sums.details.reserve(sums_.size());
  for (EventSum& sum : sums_) {
    Measurement measurement = finish_sum(sum, sources, notes);
    sum.details.lacks_only_ranks =
        flags_of_all.has(Flag::partial) && !measurement.flags.has(Flag::partial);
    measurement.flags |= flags_of_all;
    const Count& count = sums.section.counts.emplace_back(sum.label, std::move(measurement));
    if (count.value() && !sum.lacks_runs) sum.details.runs = std::move(sum.runs);
    for (auto& run : sum.details.runs) {
      if (run && !add_to(*run, sum.in_every_run)) run.reset();
    }
    sums.details.push_back(std::move(sum.details));
  }
  *this = {};  // Frees memory: there may be thousands more regions to finish.
  return sums;
}

}  // namespace perftally::tool
