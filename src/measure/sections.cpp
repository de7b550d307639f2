#include "measure/sections.hpp"

#include <algorithm>

#include "counting/prepare.hpp"
#include "measure/resource_usage.hpp"
#include "os/process_info.hpp"

namespace perftally::tool {
namespace {

using perf::ThreadCounts;

constexpr const char* unattributed = "(unattributed)";

Count sum_over(std::span<const ThreadCounts> threads, std::size_t event) {
  Measurement sum{.status = Status::exact};
  const Count* some = nullptr;
  for (const ThreadCounts& thread : threads) {
    const Count& count = thread.counts[event];
    if (thread.incomplete) sum.flags |= Flag::partial;
    if (!count.value()) continue;
    some = &count;
    sum.status = weakest(sum.status, count.status());
    sum.flags |= count.flags();
    for (const auto number : measured_numbers) sum.*number += count.measurement().*number;
  }
  return some != nullptr ? Count{some->label(), sum} : threads.front().counts[event];
}

/// A row for what the threads' own rows miss, so that the rows add up to the total.
void add_remainder(std::vector<ThreadCounts>& threads, std::span<const Count> total) {
  if (std::ranges::none_of(threads, &ThreadCounts::incomplete)) return;
  ThreadCounts rest{.name = unattributed};
  for (const Count& whole : total) {
    const Count parts = sum_over(threads, rest.counts.size());
    Measurement left = whole.measurement();
    if (whole.value() && parts.value()) {
      left.status = weakest(left.status, parts.status());
      for (const auto number : measured_numbers) {
        left.*number -= std::min(left.*number, parts.measurement().*number);
      }
    }
    rest.counts.emplace_back(whole.label(), std::move(left));
  }
  threads.push_back(std::move(rest));
}

void flag_translators_work(std::span<Count> counts) {
  for (Count& count : counts) {
    if (!count.value() || count.engine() == Engine::soft) continue;
    Measurement measurement = count.measurement();
    measurement.flags |= Flag::perturbed;
    count = {count.label(), std::move(measurement)};
  }
}

}  // namespace

Sectioner::Sectioner(const perf::Session& session, perf::ThreadSplitter* splitter,
                     SecondEngine* second, const MeasureOptions& options)
    : session_(session),
      splitter_(splitter),
      second_(second),
      metrics_(counting::metrics_of(*session.layout(), options.selection)) {
  if (!options.per_thread || !options.attaches()) return;
  for (const pid_t thread : session.threads()) attached_.push_back({.id = thread});
  refresh_names();
}

ResultSection Sectioner::section(std::vector<Count> counts, std::uint64_t elapsed_ns) const {
  apply_elapsed_time(counts, session_.layout()->counted_events(), elapsed_ns);
  if (second_ != nullptr && second_->slows_command()) flag_translators_work(counts);
  auto derived = metrics_.evaluate(counts, elapsed_ns);
  return {.counts = std::move(counts), .metrics = std::move(derived)};
}

std::vector<ResultSection> Sectioner::interval(const perf::Snapshot& begin,
                                               const perf::Snapshot& end, std::uint64_t end_ns) {
  const std::uint64_t length = end.after_ns - std::min(begin.after_ns, end.after_ns);
  std::vector<ThreadCounts> threads =
      splitter_ != nullptr ? splitter_->interval() : attached(begin, end);
  std::vector<Count> total = session_.counts(begin, end);
  add_remainder(threads, total);
  if (second_ != nullptr) second_->merge_interval(total, threads);
  std::vector<ResultSection> sections = by_thread(std::move(threads), length);
  if (sections.empty()) {
    sections.push_back(section(std::move(total), length));
    // The last thread may have ended just before the interval began.
    if (splitter_ != nullptr) sections.back().thread = ThreadName{.name = unattributed};
  }
  for (ResultSection& one : sections) one.interval_end_ns = end_ns;
  return sections;
}

std::vector<ThreadCounts> Sectioner::split_total(RunResult& result, const perf::Snapshot& end) {
  std::vector<std::string> notes;
  std::vector<ThreadCounts> threads =
      splitter_ != nullptr ? splitter_->totals(end, notes) : attached(session_.origin(), end);
  for (std::string& note : notes) result.note(std::move(note));
  std::vector<Count>& total = result.total.counts;
  const std::vector<Count> counted_whole = total;
  for (std::size_t event = 0; event < total.size() && splitter_ != nullptr; ++event) {
    if (session_.layout()->events[event].counters.empty()) total[event] = sum_over(threads, event);
  }
  add_remainder(threads, counted_whole);
  return threads;
}

void Sectioner::complete(RunResult& result, std::vector<ThreadCounts> threads) const {
  std::vector<Count>& total = result.total.counts;
  if (second_ != nullptr) second_->merge_whole(total, threads);
  result.threads = by_thread(std::move(threads), result.elapsed_ns);
  result.total = section(std::move(total), result.elapsed_ns);
}

std::vector<ResultSection> Sectioner::by_thread(std::vector<ThreadCounts> threads,
                                                std::uint64_t elapsed_ns) const {
  std::vector<ResultSection> sections;
  for (ThreadCounts& thread : threads) {
    sections.push_back(section(std::move(thread.counts), elapsed_ns));
    sections.back().thread = {thread.thread, std::move(thread.name)};
  }
  return sections;
}

std::vector<ThreadCounts> Sectioner::attached(const perf::Snapshot& begin,
                                              const perf::Snapshot& end) {
  refresh_names();
  std::vector<ThreadCounts> threads;
  threads.reserve(attached_.size());
  for (const ThreadName& thread : attached_) {
    threads.push_back({thread.id, thread.name, session_.counts(begin, end, thread.id)});
  }
  return threads;
}

// A thread that has ended keeps the last name that we saw.
void Sectioner::refresh_names() {
  for (ThreadName& thread : attached_) {
    if (auto status = os::thread_status({}, thread.id)) thread.name = std::move(status->name);
  }
}

}  // namespace perftally::tool
