#include "commands/merge/sums.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "base/text.hpp"
#include "results/count_sum.hpp"

namespace perftally::tool {
namespace {

constexpr const char* too_large = "the sum does not fit in 64 bits; fix: merge fewer files";

/// False if it had to stop at the largest number.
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

Summer::Sum& Summer::sum_for(const Count& count, std::size_t occurrence) {
  const auto [entry, is_new] = index_.try_emplace({count.event(), occurrence}, sums_.size());
  if (is_new) sums_.push_back({.label = count.label()});
  return sums_[entry->second];
}

void Summer::add(std::span<const SavedRow* const> rows, std::size_t first) {
  // A merged file names the sources of each row. Any other is one source.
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
    // Every CPU's row repeats the elapsed time.
    if (row->count.counted_as() == "duration_time" &&
        !timed.emplace(row->count.event(), occurrence, position->interval_end_ns).second)
      continue;
    add_row(sum_for(row->count, occurrence), *row, first);
  }
}

void Summer::add_row(Sum& sum, const SavedRow& row, std::size_t first) {
  const Count& count = row.count;
  const bool merged = !row.sources.empty();
  const Values values = merged ? row.values : Values{count.value()};
  // Whether ranks are still missing is judged afresh.
  const Flags stale = row.lacks_only_ranks ? Flag::partial : Flags{};
  sum.total.flags |= Flags{count.flags().bits() & ~stale.bits()};
  sum.details.other_flags.insert(row.other_flags.begin(), row.other_flags.end());
  sum.details.values.resize(sources_.size());

  std::optional<std::size_t> giver;
  for (std::size_t index = 0; index < values.size(); ++index) {
    const auto value = values[index];
    if (!value) continue;
    const std::size_t source = first + (merged ? row.sources[index] : 0);
    giver = giver.value_or(source);
    const auto slot = std::ranges::lower_bound(sources_, source) - sources_.begin();
    auto& own = sum.details.values[static_cast<std::size_t>(slot)];
    own = own.value_or(0);
    add_to(*own, *value);  // If this overflows, so does the total.
  }
  const std::string& why = giver ? row.partial_reason : count.reason();
  std::string& gap = sum.details.partial_reason;
  if (!why.empty() && (gap.empty() || gap == counting_was_off)) gap = why;
  if (!giver) return;

  if (!sum.labelled_by) sum.labelled_by = giver, sum.label = count.label();
  if (!sum.odd && !same_quantity(*sum.label, *count.label())) sum.odd = {*giver, count.label()};
  sum.details.engines.insert(row.engines.begin(), row.engines.end());
  if (!count.value()) sum.fault = count.reason();
  add_runs(sum, row);
  sum.total.status = weakest(sum.total.status, count.status());
  for (const auto number : measured_numbers) {
    const bool fits = add_to(sum.total.*number, count.measurement().*number);
    if (!fits && number == &Measurement::value) sum.fault = too_large;
  }
}

Values Summer::values_of(std::size_t source) const {
  const auto found = std::ranges::lower_bound(sources_, source);
  if (found == sources_.end() || *found != source) return {};
  const auto slot = static_cast<std::size_t>(found - sources_.begin());
  Values values;
  for (const Sum& sum : sums_)
    values.push_back(slot < sum.details.values.size() ? sum.details.values[slot] : std::nullopt);
  return values;
}

void Summer::add_runs(Sum& sum, const SavedRow& row) {
  if (row.runs.empty()) {
    // An exact count would be the same in every run. How another would vary is not known.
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

Count Summer::finish_count(Sum& sum, std::span<const Source> sources,
                           std::vector<std::string>& notes) {
  const auto without_value = [&](std::string reason) {
    return Count{sum.label, {.flags = sum.total.flags, .reason = std::move(reason)}};
  };
  sum.details.values.resize(sources_.size());
  std::string& gap = sum.details.partial_reason;
  if (!sum.labelled_by) return without_value(std::exchange(gap, {}));
  if (sum.odd) {
    sum.fault =
        fmt::format("it is {} for {}, but {} for {}; fix: count it alike everywhere",
                    describe(*sum.label), name_sources({&*sum.labelled_by, 1}, sources),
                    describe(*sum.odd->second), name_sources({&sum.odd->first, 1}, sources));
  }
  if (sum.fault.empty() || sum.fault == too_large)
    sum.details.spread = spread_of(sum.details.values, sources_, sources);
  if (!sum.fault.empty()) return without_value(sum.fault);

  std::vector<std::size_t> lacking;
  for (std::size_t slot = 0; slot < sources_.size(); ++slot) {
    if (!sum.details.values[slot]) lacking.push_back(sources_[slot]);
  }
  // Intervals in which counting was off are no part of the run.
  if (lacking.empty() && gap == counting_was_off) gap.clear();
  if (!lacking.empty() || !gap.empty()) {
    sum.total.flags |= Flag::partial;
    notes.push_back(fmt::format(
        "{} is partial: it has no value for {} ({})", sum.label->event,
        lacking.empty() ? "some intervals or CPUs of a cgroup" : name_sources(lacking, sources),
        gap.empty() ? "not asked for" : gap));
  }
  if (const auto& engines = sum.details.engines; engines.size() > 1) {
    notes.push_back(fmt::format("{} is a sum over different engines: {}", sum.label->event,
                                join(std::vector(engines.begin(), engines.end()), ", ")));
  }
  return {sum.label, sum.total};
}

Sums Summer::finish(std::span<const Source> sources, Flags flags_of_all,
                    std::vector<std::string>& notes) && {
  Sums sums{.sources = sources_};
  sums.details.reserve(sums_.size());
  for (Sum& sum : sums_) {
    const Count own = finish_count(sum, sources, notes);
    Measurement measurement = own.measurement();
    sum.details.lacks_only_ranks =
        flags_of_all.has(Flag::partial) && !measurement.flags.has(Flag::partial);
    measurement.flags |= flags_of_all;
    sums.section.counts.emplace_back(own.label(), std::move(measurement));
    if (own.value() && !sum.lacks_runs) sum.details.runs = std::move(sum.runs);
    for (auto& run : sum.details.runs) {
      if (run && !add_to(*run, sum.in_every_run)) run.reset();
    }
    sums.details.push_back(std::move(sum.details));
  }
  sums.section.includes_idle_time = includes_idle_time;
  *this = {};  // There may be many more tables to finish.
  return sums;
}

}  // namespace perftally::tool
