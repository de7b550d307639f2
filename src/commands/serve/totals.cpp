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

/// Whether a reading that gave no estimate is valid, and merely had a counter too briefly or never.
bool is_only_starved(const Usage& usage, const EventTraits& traits) {
  if (checked(usage, usage.enabled_ns, traits).fault != Fault::none) return false;
  return usage.running_ns == 0 ||
         perftally::conclude(usage, 0, traits, 0).status != Status::unavailable;
}

}  // namespace

bool Series::value_is_current() const {
  const std::uint64_t allowed = has_estimate_ ? longest_lag_ns : 0;
  return unestimated_ns_ <= allowed && faulty_ns_ <= allowed;
}

Result<Flags> Series::add(const Usage& usage, const EventTraits& traits) {
  exists = true;
  if (usage.fault == Fault::none && usage.enabled_ns == 0 && usage.raw == 0) return usage.flags;
  interval_is_idle_ = false;
  Measurement estimate = perftally::conclude(usage, 0, traits, shortest_whole_turn_ns);
  if (estimate.status != Status::unavailable) {
    interval_raw_ += usage.raw;
    interval_running_ns_ += usage.running_ns;
    has_estimate_ = true;
  } else if (is_only_starved(usage, traits)) {
    estimate.value = usage.raw;
    if (traits.scalable) unestimated_ns_ += usage.enabled_ns - usage.running_ns;
  } else {
    interval_is_faulty_ = true;
    return Error{Errc::io, std::move(estimate.reason)};
  }
  sum.add({.status = Status::scaled,
           .value = estimate.value,
           .raw = usage.raw,
           .enabled_ns = usage.enabled_ns,
           .running_ns = usage.running_ns});
  return estimate.flags;
}

void Series::end_interval(std::uint64_t length_ns, bool is_last) {
  const auto estimate_at_rate = [&](Total count, Total time_ns) {
    if (unestimated_ns_ == 0) return;
    const Total missed = (count * std::exchange(unestimated_ns_, 0) + time_ns / 2) / time_ns;
    sum.add({.status = Status::scaled, .value = static_cast<std::uint64_t>(missed)});
  };
  if (interval_running_ns_ > 0) {
    estimate_at_rate(interval_raw_, interval_running_ns_);
  } else if (has_estimate_ && (interval_is_idle_ || is_last)) {
    estimate_at_rate(sum.of(&Measurement::raw), sum.of(&Measurement::running_ns));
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

TargetTotals& Totals::mark_seen(const Slice& slice, std::map<int, TargetTotals>& cpus) {
  TargetTotals& target = cpus[options_.sum_cpus ? all_cpus : slice.cpu];
  target.series.resize(events_.size());
  target.seen_ns = now_ns_;
  target.scraped = false;
  if (!slice.last) target.live_sweep = sweeps_;
  return target;
}

void Totals::add(const Slice& slice, TargetTotals& target) {
  for (std::size_t column = 0; column < events_.size(); ++column) {
    ExportedEvent& event = events_[column];
    const std::optional<Usage>& usage = slice.usages[event.index];
    if (!usage || !event.traits.unavailable.empty()) continue;
    if (const auto flags = target.series[column].add(*usage, event.traits)) {
      event.traits.flags |= *flags;
      event.unproven &= usage->raw == 0;
    } else {
      target.is_partial = true;
      ++event.dropped_readings;
      event.why_dropped = flags.error().cause;
    }
  }
}

void Totals::add(const Sweep& sweep) {
  const std::uint64_t length_ns = sweeps_++ == 0 ? 0 : sweep.after_ns - now_ns_;
  now_ns_ = sweep.after_ns;
  auto cgroup = targets_.end();
  for (const Slice& slice : sweep.slices) {
    if (cgroup == targets_.end() || cgroup->first != slice.cgroup)
      cgroup = targets_.try_emplace(slice.cgroup).first;
    add(slice, mark_seen(slice, cgroup->second));
  }
  for (const Slice& slice : sweep.newcomers)
    mark_seen(slice, targets_[slice.cgroup]).is_partial = true;
  for (auto& [name, cpus] : targets_) {
    for (auto& [cpu, target] : cpus) {
      if (target.seen_ns != now_ns_) continue;
      for (Series& series : target.series)
        series.end_interval(length_ns, target.live_sweep != sweeps_);
    }
  }
  drop_ended_targets();
}

void Totals::drop_ended_targets() {
  struct Ended {
    std::map<int, TargetTotals>* cpus;
    std::map<int, TargetTotals>::iterator entry;
  };
  std::vector<Ended> ended;
  std::size_t room = options_.most_ended;
  for (auto& [name, cpus] : targets_) {
    for (auto entry = cpus.begin(); entry != cpus.end(); ++entry) {
      if (entry->second.live_sweep == sweeps_) {
        ++room;
      } else {
        ended.push_back({&cpus, entry});
      }
    }
  }
  // Drop scraped targets before unscraped ones, and older before newer.
  std::ranges::stable_sort(ended, {}, [](const Ended& one) {
    return std::pair{!one.entry->second.scraped, one.entry->second.seen_ns};
  });
  std::size_t left = ended.size();
  for (const Ended& one : ended) {
    const TargetTotals& target = one.entry->second;
    const bool has_lingered = std::chrono::nanoseconds(now_ns_ - target.seen_ns) >= options_.linger;
    if (left <= room && !(target.scraped && has_lingered)) break;
    if (!target.scraped) ++lost_targets_;
    one.cpus->erase(one.entry);
    --left;
  }
  std::erase_if(targets_, [](const auto& cgroup) { return cgroup.second.empty(); });
}

void Totals::mark_scraped() {
  for (auto& [name, cpus] : targets_) {
    for (auto& [cpu, target] : cpus) target.scraped = true;
  }
}

}  // namespace perftally::tool
