#include "measure/combiner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <perftally/measurement_sum.hpp>

#include "base/count.hpp"
#include "measure/resource_usage.hpp"
#include "os/kernel.hpp"

namespace perftally::tool {
namespace {

template <class T>
void append(std::vector<T>& all, const std::vector<T>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

/// Moves the last items of `joined` to `positions`, which ascend. The others keep their order.
template <class T>
void move_into_place(std::vector<T>& joined, std::span<const std::size_t> positions) {
  auto item = joined.end() - std::ssize(positions);
  for (const std::size_t position : positions) {
    std::rotate(joined.begin() + static_cast<std::ptrdiff_t>(position), item, item + 1);
    ++item;
  }
}

/// Appends another engine's counts to each row, and adds the threads that only that engine saw.
void join_counts(RunCounts& all, const RunCounts& other) {
  const std::size_t width = all.total.counts.size();
  std::map<pid_t, std::size_t> row_of;
  for (std::size_t row = 0; row < all.parts.size(); ++row)
    row_of[all.parts[row].thread.value_or(ThreadName{}).id] = row;
  for (const ResultSection& part : other.parts) {
    const ThreadName thread = part.thread.value_or(ThreadName{});
    const auto found = row_of.find(thread.id);
    if (found == row_of.end()) all.parts.push_back({.counts = all.of_unlisted_thread});
    ResultSection& row = found == row_of.end() ? all.parts.back() : all.parts[found->second];
    if (!row.thread || !thread.name.empty()) row.thread = thread;
    if (row.counts.size() == width) {
      append(row.counts, part.counts);
      continue;
    }
    // The kernel has one row per thread id, so threads that reused an id share a row.
    for (std::size_t event = 0; event < part.counts.size(); ++event) {
      MeasurementSum sum;
      sum.add(row.counts[width + event].measurement());
      Measurement later = part.counts[event].measurement();
      later.enabled_ns = later.running_ns = 0;  // The first count has the whole row's times.
      sum.add(later);
      row.counts[width + event] = {part.counts[event].label(), sum.total()};
    }
  }
  for (ResultSection& row : all.parts) {
    if (row.counts.size() == width) append(row.counts, other.of_unlisted_thread);
  }
  append(all.total.counts, other.total.counts);
  append(all.notes, other.notes);
}

bool counts_user_space_only(std::span<const Count> counts, std::span<const CountedEvent> counted) {
  bool any = false;
  for (std::size_t index = 0; index < counts.size(); ++index) {
    const events::Event& event = counted[index].event;
    if (!counts[index].value() || counts[index].engine() == Engine::rusage ||
        event.canonical.ends_with("-clock"))
      continue;
    if (!event.modifiers.user || event.modifiers.kernel) return false;
    any = true;
  }
  return any;
}

}  // namespace

// Counters are started last to first and read first to last. So perf, which is last, encloses the
// other engine, and that engine does not count perf's system calls.
Combiner::Combiner(const RunCounters& opened, Coverage& coverage, const MeasureOptions& options,
                   const metrics::Selection& selection, const IntervalSink& on_interval)
    : counters_(opened.counters),
      first_positions_(opened.assignment.shares.front().positions),
      coverage_(coverage),
      options_(options),
      on_interval_(on_interval),
      events_(counters_.back()->events()),
      slowed_(std::ranges::any_of(counters_, &RunCounter::slows_command)) {
  if (counters_.size() > 1) {
    append(events_, counters_.front()->events());
    move_into_place(events_, first_positions_);
  }
  std::vector<events::Event> inputs = as_opened(events_);
  if (opened.assignment.by_cpu) metrics::use_either_clock(inputs);
  metrics_ = metrics::MetricSet{inputs, selection};
  for (const auto& counter : counters_) {
    if (!slowed_) coverage.watch_execs(counter->perf_event_threads());
    if (!counter->outlasts_command()) coverage.end_with_command();
  }
  last_interval_ns_ = os::monotonic_ns();
}

void Combiner::count_from_start() {
  for (std::size_t index = counters_.size(); index-- > 0;) counters_[index]->count_from_start();
}

void Combiner::set_counting(bool on) {
  for (std::size_t index = counters_.size(); index-- > 0;) counters_[index]->set_counting(on);
  coverage_.set_counting(on);
}

std::vector<int> Combiner::descriptors() const {
  std::vector<int> all = coverage_.descriptors();
  for (const auto& counter : counters_) append(all, counter->descriptors());
  return all;
}

std::uint64_t Combiner::due() const {
  std::uint64_t first = never;
  for (const auto& counter : counters_) first = std::min(first, counter->due());
  return first;
}

void Combiner::keep_up() {
  for (const auto& counter : counters_) counter->keep_up();
  coverage_.keep_up();
}

void Combiner::command_ended() {
  for (const auto& counter : counters_) counter->command_ended();
}

void Combiner::read() {
  for (const auto& counter : counters_) counter->read();
  read_ns_ = os::monotonic_ns();
}

RunCounts Combiner::collect(const std::function<RunCounts(RunCounter&)>& counts_of) const {
  RunCounts all = counts_of(*counters_.back());
  if (counters_.size() == 1) return all;
  join_counts(all, counts_of(*counters_.front()));
  move_into_place(all.total.counts, first_positions_);
  for (ResultSection& part : all.parts) move_into_place(part.counts, first_positions_);
  return all;
}

void Combiner::complete(ResultSection& section, std::uint64_t elapsed_ns) const {
  apply_elapsed_time(section.counts, events_, elapsed_ns);
  for (const Engine engine : {Engine::perf, Engine::rusage}) {
    if (slowed_) section.add_flag(Flag::perturbed, engine);
  }
  section.derive_metrics(metrics_, elapsed_ns);
}

bool Combiner::end_interval(std::uint64_t zero_ns) {
  RunCounts counts = collect([&](RunCounter& counter) { return counter.interval(zero_ns); });
  read_ns_ = counts.read_ns.value_or(read_ns_);
  const auto time_since = [&](std::uint64_t start) { return read_ns_ - std::min(start, read_ns_); };
  const std::uint64_t length_ns =
      time_since(std::max(std::exchange(last_interval_ns_, read_ns_), zero_ns));
  std::vector<ResultSection>& sections = counts.parts;
  if (sections.empty() && counts.omit_total) return true;
  if (sections.empty()) sections.push_back(std::move(counts.total));
  for (ResultSection& section : sections) {
    complete(section, counts.counting_ns.value_or(length_ns));
    section.interval_end_ns = time_since(zero_ns);
    coverage_.qualify(section);
  }
  if (options_.saves) append(intervals_, sections);
  return on_interval_(sections) || options_.saves;
}

Result<void> Combiner::finish(const WatchResult& watched, RunResult& result) {
  RunCounts counts = collect(&RunCounter::whole);
  for (Note& note : counts.notes) result.note(std::move(note));
  if (watched.timed_out && options_.counts_command()) result.note("--timeout ended the command");
  result.elapsed_ns = counts.counting_ns.value_or(watched.counting_ns);
  result.translated = slowed_;
  result.intervals = std::move(intervals_);
  result.total = std::move(counts.total);
  if (watched.ending && watched.counted_throughout && options_.counts_command() &&
      options_.inherit) {
    apply_resource_usage(result, events_, options_.command.front(),
                         coverage_.with_orphans(watched.ending->usage));
  }
  complete(result.total, result.elapsed_ns);
  for (ResultSection& part : counts.parts) {
    complete(part, result.elapsed_ns);
    (part.thread ? result.threads : result.places).push_back(std::move(part));
  }

  result.user_space_only = counts_user_space_only(result.total.counts, events_);
  for (const metrics::Metric& metric : result.total.metrics) {
    if (metric.requested && !metric.value && !metric.has_own_line())
      result.note(fmt::format("{} is unavailable: {}", metric.name, metric.reason));
  }
  for (const auto& counter : counters_) PERFTALLY_TRY(counter->finish(result));
  return {};
}

}  // namespace perftally::tool
