// Groups the counts of a file into sections, and adds the sections up.
#include <fmt/core.h>

#include <algorithm>
#include <perftally/measurement_sum.hpp>
#include <set>
#include <span>

#include "base/count.hpp"
#include "commands/metrics/counts_file.hpp"

namespace perftally::tool {
namespace {

bool has_label(const CountsSection& section, std::string_view kind) {
  return std::ranges::any_of(section.name.labels,
                             [&](const auto& label) { return label.first == kind; });
}

/// Cgroups may be nested, and separate runs may have measured different things.
bool can_be_added(const CountsSection& section) {
  return !section.name.run && !has_label(section, "cgroup");
}

/// The events that a CPU or cgroup has in some intervals but not in all, as in a truncated file.
/// Threads are skipped, since perf omits their rows of 0.
std::set<std::string_view> events_with_gaps(std::span<const CountsSection> sections) {
  std::map<std::string, std::size_t> intervals;
  std::map<std::pair<std::string, std::string_view>, std::size_t> rows;
  for (const CountsSection& section : sections) {
    if (!section.name.interval_end_ns || has_label(section, "thread")) continue;
    const std::string place = key_of({.labels = section.name.labels});
    ++intervals[place];
    std::set<std::string_view> events;
    for (const Count& count : section.counts) events.insert(count.counted_as());
    for (const std::string_view event : events) ++rows[{place, event}];
  }
  std::set<std::string_view> found;
  for (const auto& [key, count] : rows) {
    if (count < intervals[key.first]) found.insert(key.second);
  }
  return found;
}

CountsSection sum_of(std::span<const CountsSection> sections, bool has_unread_lines) {
  struct Sum {
    const Count* first = nullptr;
    const CountsSection* last_added = nullptr;
    MeasurementSum total;
  };
  std::map<std::string_view, Sum> sums;
  CountsSection whole;
  // If there are summaries, they already include the intervals.
  const auto is_interval = [](const CountsSection& section) {
    return section.name.interval_end_ns.has_value();
  };
  const bool has_summaries = !std::ranges::all_of(sections, is_interval);
  std::size_t summed = 0;
  for (const CountsSection& section : sections) {
    if (has_summaries && is_interval(section)) continue;
    ++summed;
    whole.elapsed_ns =
        std::max({whole.elapsed_ns, section.elapsed_ns, section.name.interval_end_ns});
    // If nothing was counted, the program was asleep, and no count is missing.
    const bool ran = std::ranges::any_of(section.counts, [](const Count& count) {
      return count.value() && count.event() != "duration_time";
    });
    for (const Count& count : section.counts) {
      Sum& sum = sums.try_emplace(count.counted_as(), Sum{&count}).first->second;
      if (sum.last_added == &section)
        continue;  // perf repeats an event in each group that needs it.
      if (count.value()) sum.last_added = &section;
      if (count.value() || ran) sum.total.add(count.measurement());
    }
  }
  const auto gaps = has_summaries ? std::set<std::string_view>{} : events_with_gaps(sections);
  for (auto& [name, sum] : sums) {
    const std::size_t counted = sum.total.counted_parts();
    if (gaps.contains(name) || (has_unread_lines && counted < summed))
      sum.total.add_flags(Flag::partial);
    whole.counts.push_back(counted > 0 ? Count{sum.first->label(), sum.total.total()} : *sum.first);
  }
  return whole;
}

}  // namespace

std::string key_of(const SectionKey& name) {
  std::string key = fmt::format("{} {}", name.run.value_or(0), name.interval_end_ns.value_or(0));
  for (const auto& [kind, value] : name.labels) key += fmt::format("\n{} {}", kind, value);
  return key;
}

CountsSection& SectionList::operator[](const SectionKey& name) {
  const auto [entry, is_new] = index_.try_emplace(key_of(name), all.size());
  if (is_new) all.push_back({name});
  return all[entry->second];
}

void set_durations(std::vector<CountsSection>& sections,
                   const std::map<std::uint64_t, std::uint64_t>& elapsed_by_run) {
  std::set<std::pair<std::uint64_t, std::uint64_t>> ends;
  for (const CountsSection& section : sections) {
    ends.emplace(section.name.run.value_or(0), 0);
    ends.emplace(section.name.run.value_or(0), section.name.interval_end_ns.value_or(0));
  }
  for (CountsSection& section : sections) {
    const std::uint64_t run = section.name.run.value_or(0);
    if (const std::uint64_t end = section.name.interval_end_ns.value_or(0); end > 0) {
      section.elapsed_ns = end - std::prev(ends.find({run, end}))->second;
    } else if (has_label(section, "region")) {
      continue;
    } else if (const auto whole = elapsed_by_run.find(run); whole != elapsed_by_run.end()) {
      section.elapsed_ns = whole->second;
    } else if (const std::uint64_t last = std::prev(ends.lower_bound({run + 1, 0}))->second) {
      section.elapsed_ns = last;
    }
  }
}

void add_total(CountsFile& file) {
  if (file.sections.size() < 2) return;
  const auto summary = std::ranges::find(file.sections, SectionKey{}, &CountsSection::name);
  if (summary != file.sections.end()) {
    file.total = std::move(*summary);
    file.sections.erase(summary);
    return;
  }
  const auto regions = std::stable_partition(
      file.sections.begin(), file.sections.end(),
      [](const CountsSection& section) { return !has_label(section, "region"); });
  const std::span<const CountsSection> others{file.sections.begin(), regions};
  if (others.size() > 1 && std::ranges::all_of(others, can_be_added))
    file.total = sum_of(others, file.has_unread_lines);
}

}  // namespace perftally::tool
