#include "commands/serve/totals.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>

namespace perftally::tool {
namespace {

/// Longer than the kernel takes to rotate its counters, so that a scrape which comes right after
/// another one does not find gaps.
constexpr std::uint64_t longest_lag_ns = 1'000'000'000;

bool counts_the_same(const events::Event& a, const events::Event& b) {
  const auto selector = [](const events::Encoding& encoding) {
    return std::tuple{encoding.type, encoding.config, encoding.config1, encoding.config2};
  };
  return a.modifiers == b.modifiers &&
         std::ranges::equal(a.encodings, b.encodings, {}, selector, selector);
}

/// Whether a usage without an estimate is sound, and just had no counter, or one too briefly.
bool is_only_starved(const Usage& usage, const EventTraits& traits) {
  if (checked(usage, usage.enabled_ns, traits).fault != Fault::none) return false;
  return usage.running_ns == 0 ||
         perftally::conclude(usage, 0, traits, 0).status != Status::unavailable;
}

}  // namespace

bool Series::value_is_current() const {
  const std::uint64_t allowed = has_estimate_ ? longest_lag_ns : 0;
  return owed_ns_ <= allowed && faulty_ns_ <= allowed;
}

Result<Flags> Series::add(const Usage& usage, const EventTraits& traits) {
  exists = true;
  if (usage.fault == Fault::none && usage.enabled_ns == 0 && usage.raw == 0) return usage.flags;
  interval_is_idle_ = false;
  Measurement estimate = perftally::conclude(usage, 0, traits, shortest_whole_turn_ns);
  if (estimate.status != Status::unavailable) {
    value += estimate.value;
    interval_raw_ += usage.raw;
    interval_running_ns_ += usage.running_ns;
    has_estimate_ = true;
  } else if (is_only_starved(usage, traits)) {
    value += usage.raw;
    if (traits.scalable) owed_ns_ += usage.enabled_ns - usage.running_ns;
  } else {
    interval_is_faulty_ = true;
    return Error{Errc::io, std::move(estimate.reason)};
  }
  raw += usage.raw;
  enabled_ns += usage.enabled_ns;
  running_ns += usage.running_ns;
  return estimate.flags;
}

void Series::end_interval(std::uint64_t length_ns, bool is_last) {
  const auto pay_at = [&](Total count, Total time_ns) {
    if (owed_ns_ == 0) return;
    value += (count * std::exchange(owed_ns_, 0) + time_ns / 2) / time_ns;
  };
  if (interval_running_ns_ > 0) {
    pay_at(interval_raw_, interval_running_ns_);
  } else if (has_estimate_ && (interval_is_idle_ || is_last)) {
    pay_at(raw, running_ns);
  }
  faulty_ns_ = interval_is_faulty_ ? faulty_ns_ + std::max<std::uint64_t>(length_ns, 1) : 0;
  interval_raw_ = interval_running_ns_ = 0;
  interval_is_faulty_ = false;
  interval_is_idle_ = true;
}

Result<Totals> Totals::of(const std::vector<CountedEvent>& events, const TotalsOptions& options) {
  Totals totals{options};
  for (std::size_t index = 0; index < events.size(); ++index) {
    const CountedEvent& open = events[index];
    const auto namesake = std::ranges::find_if(totals.events_, [&](const ExportedEvent& earlier) {
      return earlier.label->event == open.label->event;
    });
    if (namesake == totals.events_.end()) {
      totals.events_.push_back({.index = index, .label = open.label, .traits = open.traits});
      ExportedEvent& event = totals.events_.back();
      event.unproven = std::exchange(event.traits.doubts_zero, false);
    } else if (!counts_the_same(events[namesake->index].event, open.event)) {
      return Error{Errc::invalid_argument,
                   fmt::format("two different events are both called '{}'", open.label->event),
                   "give each a name of its own, since the name tells their series apart"};
    }
  }
  return totals;
}

PlaceTotals& Totals::mark_seen(const Slice& slice, std::map<int, PlaceTotals>& cpus) {
  PlaceTotals& place = cpus[options_.sum_cpus ? all_cpus : slice.cpu];
  place.series.resize(events_.size());
  place.seen_ns = now_ns_;
  place.scraped = false;
  if (!slice.last) place.live_sweep = sweeps_;
  return place;
}

void Totals::add(const Slice& slice, PlaceTotals& place) {
  for (std::size_t column = 0; column < events_.size(); ++column) {
    ExportedEvent& event = events_[column];
    const std::optional<Usage>& usage = slice.usages[event.index];
    if (!usage || !event.traits.unavailable.empty()) continue;
    if (const auto flags = place.series[column].add(*usage, event.traits)) {
      event.traits.flags |= *flags;
      event.unproven &= usage->raw == 0;
    } else {
      place.is_partial = true;
      ++event.dropped_readings;
      event.why_dropped = flags.error().cause;
    }
  }
}

void Totals::add(const Sweep& sweep) {
  const std::uint64_t length_ns = sweeps_++ == 0 ? 0 : sweep.after_ns - now_ns_;
  now_ns_ = sweep.after_ns;
  auto cgroup = places_.end();
  for (const Slice& slice : sweep.slices) {
    if (cgroup == places_.end() || cgroup->first != slice.cgroup)
      cgroup = places_.try_emplace(slice.cgroup).first;
    add(slice, mark_seen(slice, cgroup->second));
  }
  for (const Slice& slice : sweep.newcomers)
    mark_seen(slice, places_[slice.cgroup]).is_partial = true;
  for (auto& [name, cpus] : places_) {
    for (auto& [cpu, place] : cpus) {
      if (place.seen_ns != now_ns_) continue;
      for (Series& series : place.series)
        series.end_interval(length_ns, place.live_sweep != sweeps_);
    }
  }
  drop_ended_places();
}

void Totals::drop_ended_places() {
  struct Ended {
    std::map<int, PlaceTotals>* cpus;
    std::map<int, PlaceTotals>::iterator entry;
  };
  std::vector<Ended> ended;
  std::size_t room = options_.most_ended;
  for (auto& [name, cpus] : places_) {
    for (auto entry = cpus.begin(); entry != cpus.end(); ++entry) {
      if (entry->second.live_sweep == sweeps_) {
        ++room;
      } else {
        ended.push_back({&cpus, entry});
      }
    }
  }
  // Those that someone has seen go first, and then the oldest.
  std::ranges::stable_sort(ended, {}, [](const Ended& one) {
    return std::pair{!one.entry->second.scraped, one.entry->second.seen_ns};
  });
  std::size_t left = ended.size();
  for (const Ended& one : ended) {
    const PlaceTotals& place = one.entry->second;
    const bool has_lingered = std::chrono::nanoseconds(now_ns_ - place.seen_ns) >= options_.linger;
    if (left <= room && !(place.scraped && has_lingered)) break;
    if (!place.scraped) ++lost_places_;
    one.cpus->erase(one.entry);
    --left;
  }
  std::erase_if(places_, [](const auto& cgroup) { return cgroup.second.empty(); });
}

void Totals::mark_scraped() {
  for (auto& [name, cpus] : places_) {
    for (auto& [cpu, place] : cpus) place.scraped = true;
  }
}

}  // namespace perftally::tool
