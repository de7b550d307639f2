#include "profile/profile.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/text.hpp"
#include "perfdata/registers.hpp"

namespace perftally::profile {
namespace {

struct EventWeight {
  std::size_t event = 0;
  std::uint64_t weight = 0;
};

/// Turns the running totals that samples carry into each event's increase since the last sample.
class GroupDeltas {
 public:
  explicit GroupDeltas(const perfdata::Recording& recording) : recording_(recording) {}

  /// The weight of each event in this sample, valid until the next call. As in perf, that is the
  /// increase of each count that changed, or the sample's period if it has no counts.
  std::span<const EventWeight> weights(const perfdata::Sample& sample);

 private:
  struct Counter {
    std::size_t event = 0;
    /// Keyed by thread for an inherited counter, whose threads share one id; otherwise by 0.
    std::unordered_map<std::int32_t, std::uint64_t> totals;
  };

  const perfdata::Recording& recording_;
  std::unordered_map<std::uint64_t, Counter> counters_;
  std::vector<EventWeight> weights_;
};

std::span<const EventWeight> GroupDeltas::weights(const perfdata::Sample& sample) {
  weights_.clear();
  bool has_own_count = false;
  for (std::size_t index = 0; index < sample.counts.size; ++index) {
    const auto [value, id] = sample.counts[index];
    auto known = counters_.find(id);
    if (known == counters_.end()) {
      const auto event = recording_.event_with(id);
      if (!event) continue;
      known = counters_.emplace(id, Counter{*event}).first;
    }
    Counter* counter = &known->second;
    has_own_count = has_own_count || counter->event == sample.event;
    const bool inherited = recording_.events[counter->event].attributes.inherit != 0;
    const std::uint64_t before = std::exchange(counter->totals[inherited ? sample.tid : 0], value);
    // A total that fell has restarted: the counter was reset, or a thread id was reused.
    const std::uint64_t gain = value >= before ? value - before : value;
    if (gain > 0) weights_.push_back({counter->event, gain});
  }
  if (!has_own_count) weights_.push_back({sample.event, sample.period});
  return weights_;
}

using perfdata::RecordedEvent;
using perfdata::Recording;

/// Whether `wanted` abbreviates `name`, as "cycles" does "cycles:u" and "cpu_core/cycles/".
bool is_short_for(std::string_view wanted, std::string_view name) {
  if (const auto slash = name.find('/'); slash != name.npos && !name.starts_with(wanted))
    name.remove_prefix(slash + 1);
  if (!name.starts_with(wanted)) return false;
  name.remove_prefix(wanted.size());
  return name.starts_with(':') || name.starts_with('/') || name.starts_with(',');
}

/// For each event, whether `wanted` names it.
Result<std::vector<bool>> choose_events(const Recording& recording, const std::string& wanted) {
  std::vector<std::string> names;
  names.reserve(recording.events.size());
  for (const RecordedEvent& event : recording.events) names.push_back(event.name);
  const bool exact = std::ranges::count(names, wanted) > 0;
  std::vector<bool> chosen;
  chosen.reserve(names.size());
  for (const std::string& name : names)
    chosen.push_back(wanted.empty() || (exact ? name == wanted : is_short_for(wanted, name)));
  if (wanted.empty() || std::ranges::count(chosen, true) > 0) return chosen;
  return Error{Errc::not_found, fmt::format("the recording has no event '{}'", wanted),
               "choose from " + join(names, ", ")};
}

Result<unsigned> choose_register(const Recording& recording, const std::vector<bool>& chosen,
                                 const std::string& name) {
  const auto number = perfdata::register_number(recording.arch, name);
  PERFTALLY_TRY(number);
  std::uint64_t recorded = 0;
  for (std::size_t event = 0; event < chosen.size(); ++event) {
    if (!chosen[event]) continue;
    const perf_event_attr& asked = recording.events[event].attributes;
    if ((asked.sample_type & PERF_SAMPLE_REGS_USER) != 0) recorded |= asked.sample_regs_user;
    if ((asked.sample_type & PERF_SAMPLE_REGS_INTR) != 0) recorded |= asked.sample_regs_intr;
  }
  std::vector<std::string> others;
  for (unsigned bit = 0; bit < 64; ++bit) {
    if ((recorded >> bit & 1) == 0) continue;
    if (bit == *number) return bit;
    others.push_back(perfdata::register_name(recording.arch, bit));
  }
  const std::string missing = perfdata::register_name(recording.arch, *number);
  return Error{Errc::not_found,
               others.empty()
                   ? "the samples have no registers"
                   : fmt::format("the samples have no {}, only {}", missing, join(others, ", ")),
               fmt::format("record again with --user-regs={}", missing)};
}

/// Debug information is slow to read, so leave out what nothing will show.
SymbolOptions needed_symbols(const AggregateOptions& request) {
  const auto grouped_by = [&](GroupKey key) {
    return std::ranges::any_of(request.groupings,
                               [&](const GroupKeys& keys) { return has(keys, key); });
  };
  SymbolOptions options = request.symbols;
  options.lines = options.lines && (grouped_by(GroupKey::line) || grouped_by(GroupKey::file));
  options.inlines =
      options.inlines && (options.lines || request.stacks || grouped_by(GroupKey::function));
  return options;
}

void add_warnings(Profile& profile) {
  const perfdata::ReadSummary& summary = profile.summary;
  profile.warnings = summary.warnings;
  if (summary.lost > 0) {
    const auto lost = static_cast<double>(summary.lost);
    profile.warnings.push_back(
        {Errc::resources,
         fmt::format("the recording lost {} of its samples and other records ({:.1f}%)",
                     group_digits(summary.lost),
                     100 * lost / (lost + static_cast<double>(summary.samples))),
         "record at a lower rate (-F), or with a larger buffer (-m)"});
  }
  if (summary.throttles > 0) {
    profile.warnings.push_back(
        {Errc::resources,
         fmt::format("the kernel throttled sampling {}, so busy stretches have too few samples",
                     summary.throttles == 1 ? "once" : group_digits(summary.throttles) + " times"),
         "record at a lower rate (-F), or raise kernel.perf_event_max_sample_rate"});
  }
  if (summary.samples == 0) {
    profile.warnings.push_back({Errc::not_found, "the recording has no samples",
                                "record for longer, or at a higher rate (-F)"});
  } else if (profile.events.empty()) {
    profile.warnings.push_back(
        {Errc::not_found, "the chosen event has no samples", "leave out -e to see the others"});
  }
  for (Error& warning : profile.symbols->warnings()) profile.warnings.push_back(std::move(warning));
}

struct EventBuilder {
  SampleTotals all;
  bool has_callers = false;
  std::vector<ProfileTableBuilder> tables;
  CallTreeBuilder stacks;
  std::optional<RegisterValuesBuilder> values;
  LatenciesBuilder latencies;
  BranchesBuilder branches;
};

class Aggregator : public Symbolizer {
 public:
  Aggregator(const Recording& recording, const AggregateOptions& request)
      : Symbolizer(recording, needed_symbols(request)),
        recording_(recording),
        request_(request),
        deltas_(recording) {}

  void on_sample(const perfdata::Sample& sample) override;
  [[nodiscard]] bool should_stop() const override { return failure_.has_value(); }
  Result<Profile> finish();

 private:
  /// Resolves the chosen events and register. Runs at the first sample: a pipe's events come late.
  Result<void> choose();
  void add_details(EventBuilder& event, const perfdata::Sample& sample);
  EventProfile finish_event(std::size_t index);

  const Recording& recording_;
  const AggregateOptions request_;
  GroupDeltas deltas_;
  std::optional<Error> failure_;
  std::vector<bool> chosen_;
  std::optional<unsigned> register_;
  bool needs_owner_ = false;
  std::vector<std::unique_ptr<EventBuilder>> events_;  ///< Null until an event has a sample.
  std::uint64_t first_ns_ = UINT64_MAX;
  std::uint64_t last_ns_ = 0;
};

Result<void> Aggregator::choose() {
  const auto chosen = choose_events(recording_, request_.event);
  PERFTALLY_TRY(chosen);
  chosen_ = *chosen;
  events_.resize(chosen_.size());
  needs_owner_ =
      request_.stacks || std::ranges::any_of(request_.groupings, [](const GroupKeys& keys) {
        return ProfileTableBuilder{keys}.needs_owner();
      });
  if (request_.values_of.empty()) return {};
  const auto number = choose_register(recording_, chosen_, request_.values_of);
  PERFTALLY_TRY(number);
  register_ = *number;
  return {};
}

void Aggregator::on_sample(const perfdata::Sample& sample) {
  if (!failure_ && chosen_.size() != recording_.events.size()) {
    if (const auto chosen = choose(); !chosen) failure_ = chosen.error();
  }
  if (failure_) return;
  if (sample.has(PERF_SAMPLE_TIME)) {
    first_ns_ = std::min(first_ns_, sample.time_ns);
    last_ns_ = std::max(last_ns_, sample.time_ns);
  }

  StackEntry alone;
  std::span<const StackEntry> calls;
  SampleOwner owner{.pid = sample.pid, .tid = sample.tid};
  if (sample.has(PERF_SAMPLE_CPU)) owner.cpu = sample.cpu;
  for (const auto [index, weight] : deltas_.weights(sample)) {
    if (!chosen_[index]) continue;
    if (calls.empty()) {
      if (needs_owner_) {
        owner.name = &thread_name(sample);
        owner.process_name = sample.tid == sample.pid ? owner.name : process_name(sample);
      }
      calls = request_.totals || request_.stacks ? stack(sample)
                                                 : std::span{&(alone = {&site(sample)}), 1};
    }
    if (!events_[index]) {
      events_[index] = std::make_unique<EventBuilder>();
      for (const GroupKeys& keys : request_.groupings) events_[index]->tables.emplace_back(keys);
      if (register_) events_[index]->values.emplace(*register_);
    }
    EventBuilder& event = *events_[index];
    event.all.add(weight);
    event.has_callers = event.has_callers || calls.size() > 1;
    for (ProfileTableBuilder& table : event.tables) table.add(calls, owner, weight);
    if (request_.stacks) event.stacks.add(calls, stack_is_truncated(), *owner.name, weight);
    if (event.values) event.values->add(sample, *calls.front().site->function);
  }
  if (request_.hardware_details && events_[sample.event])
    add_details(*events_[sample.event], sample);
}

void Aggregator::add_details(EventBuilder& event, const perfdata::Sample& sample) {
  event.latencies.add(sample);
  if (sample.branches.empty()) return;
  const std::uint64_t kinds = recording_.events[sample.event].attributes.branch_sample_type;
  if ((kinds & PERF_SAMPLE_BRANCH_CALL_STACK) == 0) event.branches.add(sample, *this);
}

EventProfile Aggregator::finish_event(std::size_t index) {
  const std::unique_ptr<EventBuilder> built = std::move(events_[index]);
  const perf_event_attr& attributes = recording_.events[index].attributes;
  EventProfile event{.name = recording_.events[index].name,
                     .nanoseconds = attributes.type == PERF_TYPE_SOFTWARE &&
                                    attributes.config <= PERF_COUNT_SW_TASK_CLOCK,
                     .all = built->all,
                     .stacks = std::move(built->stacks).finish(),
                     .latencies = built->latencies.finish(),
                     .branches = std::move(built->branches).finish()};
  const bool totals = request_.totals && built->has_callers;
  for (ProfileTableBuilder& table : built->tables)
    event.tables.push_back(std::move(table).finish(totals, request_.order));
  if (register_) {
    event.values =
        std::move(*built->values).finish(perfdata::register_name(recording_.arch, *register_));
  }
  return event;
}

Result<Profile> Aggregator::finish() {
  if (failure_) return *failure_;
  PERFTALLY_TRY(choose());  // In case there was no sample.
  Profile profile{.recording = &recording_};
  if (first_ns_ <= last_ns_) profile.span_ns = last_ns_ - first_ns_;
  for (std::size_t index = 0; index < events_.size(); ++index) {
    if (events_[index]) profile.events.push_back(finish_event(index));
  }
  return profile;
}

}  // namespace

Result<Profile> aggregate(perfdata::Reader& reader, const AggregateOptions& request,
                          const perfdata::Progress& progress) {
  auto aggregator = std::make_unique<Aggregator>(reader.recording(), request);
  auto summary = reader.read(*aggregator, progress);
  PERFTALLY_TRY(summary);
  auto profile = aggregator->finish();
  PERFTALLY_TRY(profile);
  profile->summary = std::move(*summary);
  profile->symbols = std::move(aggregator);
  add_warnings(*profile);
  return profile;
}

}  // namespace perftally::profile
