#include "commands/metrics/counted_parts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <span>

namespace perftally::tool {
namespace {

bool has_label(const CountedPart& part, std::string_view kind) {
  return std::ranges::any_of(part.name.labels,
                             [&](const auto& label) { return label.first == kind; });
}

/// Cgroups may lie within one another, and runs may be of different things.
bool can_be_added(const CountedPart& part) { return !part.name.run && !has_label(part, "cgroup"); }

/// The events that a CPU or cgroup has in some intervals but not in all, as in a file that was cut
/// short. Threads are left aside: perf leaves out their rows of 0.
std::set<std::string_view> events_with_gaps(std::span<const CountedPart> parts) {
  std::map<std::string, std::size_t> intervals;
  std::map<std::pair<std::string, std::string_view>, std::size_t> rows;
  for (const CountedPart& part : parts) {
    if (!part.name.interval_end_ns || has_label(part, "thread")) continue;
    const std::string place = key_of({.labels = part.name.labels});
    ++intervals[place];
    std::set<std::string_view> events;
    for (const Count& count : part.counts) events.insert(count.counted_as());
    for (const std::string_view event : events) ++rows[{place, event}];
  }
  std::set<std::string_view> found;
  for (const auto& [key, count] : rows) {
    if (count < intervals[key.first]) found.insert(key.second);
  }
  return found;
}

CountedPart sum_of(std::span<const CountedPart> parts, bool has_unread_lines) {
  struct Sum {
    const Count* first = nullptr;
    Measurement total{.status = Status::exact};
    const CountedPart* last = nullptr;
    bool has_value = false;
    std::size_t parts = 0;
    bool overflowed = false;
  };
  std::map<std::string_view, Sum> sums;
  CountedPart whole;
  // The summary of a CPU or a thread already holds its intervals.
  const auto is_interval = [](const CountedPart& part) {
    return part.name.interval_end_ns.has_value();
  };
  const bool has_summaries = !std::ranges::all_of(parts, is_interval);
  std::size_t summed = 0;
  for (const CountedPart& part : parts) {
    if (has_summaries && is_interval(part)) continue;
    ++summed;
    whole.elapsed_ns = std::max({whole.elapsed_ns, part.elapsed_ns, part.name.interval_end_ns});
    // While a program sleeps nothing is counted, and nothing is missed.
    const bool ran = std::ranges::any_of(part.counts, [](const Count& count) {
      return count.value() && count.event() != "duration_time";
    });
    for (const Count& count : part.counts) {
      Sum& sum = sums.try_emplace(count.counted_as(), Sum{&count}).first->second;
      if (sum.last == &part) continue;  // perf repeats an event in each group that needs it.
      sum.total.flags |= count.flags();
      if (!count.value() && ran) sum.total.flags |= Flag::partial;
      if (!count.value()) continue;
      sum.last = &part;
      sum.has_value = true;
      ++sum.parts;
      sum.total.status = weakest(sum.total.status, count.status());
      sum.overflowed |=
          __builtin_add_overflow(sum.total.value, count.measurement().value, &sum.total.value);
    }
  }
  const auto gaps = has_summaries ? std::set<std::string_view>{} : events_with_gaps(parts);
  for (auto& [name, sum] : sums) {
    if (gaps.contains(name) || (has_unread_lines && sum.parts < summed))
      sum.total.flags |= Flag::partial;
    if (sum.overflowed) sum.total = unavailable("the sum does not fit in 64 bits");
    whole.counts.push_back(sum.has_value ? Count{sum.first->label(), sum.total} : *sum.first);
  }
  return whole;
}

}  // namespace

std::string key_of(const PartName& name) {
  std::string key = fmt::format("{} {}", name.run.value_or(0), name.interval_end_ns.value_or(0));
  for (const auto& [kind, value] : name.labels) key += fmt::format("\n{} {}", kind, value);
  return key;
}

CountedPart& Parts::operator[](const PartName& name) {
  const auto [entry, is_new] = index_.try_emplace(key_of(name), all.size());
  if (is_new) all.push_back({name});
  return all[entry->second];
}

void set_durations(std::vector<CountedPart>& parts,
                   const std::map<std::uint64_t, std::uint64_t>& elapsed_by_run) {
  std::set<std::pair<std::uint64_t, std::uint64_t>> ends;
  for (const CountedPart& part : parts) {
    ends.emplace(part.name.run.value_or(0), 0);
    ends.emplace(part.name.run.value_or(0), part.name.interval_end_ns.value_or(0));
  }
  for (CountedPart& part : parts) {
    const std::uint64_t run = part.name.run.value_or(0);
    if (const std::uint64_t end = part.name.interval_end_ns.value_or(0); end > 0) {
      part.elapsed_ns = end - std::prev(ends.find({run, end}))->second;
    } else if (has_label(part, "region")) {
      continue;
    } else if (const auto whole = elapsed_by_run.find(run); whole != elapsed_by_run.end()) {
      part.elapsed_ns = whole->second;
    } else if (const std::uint64_t last = std::prev(ends.lower_bound({run + 1, 0}))->second) {
      part.elapsed_ns = last;
    }
  }
}

void add_total(CountsFile& file) {
  if (file.parts.size() < 2) return;
  const auto summary = std::ranges::find(file.parts, PartName{}, &CountedPart::name);
  if (summary != file.parts.end()) {
    file.total = std::move(*summary);
    file.parts.erase(summary);
    return;
  }
  const auto regions =
      std::stable_partition(file.parts.begin(), file.parts.end(),
                            [](const CountedPart& part) { return !has_label(part, "region"); });
  const std::span<const CountedPart> others{file.parts.begin(), regions};
  if (others.size() > 1 && std::ranges::all_of(others, can_be_added))
    file.total = sum_of(others, file.has_unread_lines);
}

}  // namespace perftally::tool
