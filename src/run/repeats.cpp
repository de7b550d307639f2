#include "run/repeats.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "metrics/statistics.hpp"

namespace perftally::run {
namespace {

template <class Number>
std::uint64_t mean_of(std::span<const Report> runs, const Number& number_of) {
  std::vector<std::uint64_t> numbers;
  numbers.reserve(runs.size());
  for (const Report& run : runs) numbers.push_back(number_of(run));
  return metrics::rounded_mean(numbers);
}

Count average_count(std::span<const Report> runs, std::size_t event) {
  Measurement mean{.status = Status::exact};
  for (const Report& run : runs) {
    const Count& count = run.total.counts[event];
    if (count.status() == Status::unavailable) return count;
    mean.status = weakest(mean.status, count.status());
    mean.flags |= count.flags();
  }
  for (const auto field : measured_numbers) {
    mean.*field = mean_of(
        runs, [&](const Report& run) { return run.total.counts[event].measurement().*field; });
  }
  return {runs.front().total.counts[event].label(), mean};
}

}  // namespace

Report average(std::span<const Report> runs, const metrics::MetricSet& metrics) {
  Report report{.elapsed_ns = mean_of(runs, [](const Report& run) { return run.elapsed_ns; }),
                .runs = runs.size(),
                .controls = runs.front().controls,
                .user_space_only = runs.front().user_space_only,
                .translated = std::ranges::any_of(runs, &Report::translated)};
  for (std::size_t event = 0; event < runs.front().total.counts.size(); ++event) {
    report.total.counts.push_back(average_count(runs, event));
    auto& values = report.total.runs.emplace_back();
    for (const Report& run : runs) values.push_back(run.total.counts[event].value());
  }
  report.total.metrics = metrics.evaluate(report.total.counts, report.elapsed_ns);

  for (const Report& run : runs) {
    for (const std::string& note : run.notes) report.note(note);
  }
  const auto failed = [](const Report& run) { return run.exit_status != 0; };
  if (const auto first = std::ranges::find_if(runs, failed); first != runs.end()) {
    report.exit_status = first->exit_status;
    report.note(fmt::format("{} of {} runs did not exit with 0; the first was run {}",
                            std::ranges::count_if(runs, failed), runs.size(),
                            first - runs.begin() + 1));
  }
  return report;
}

}  // namespace perftally::run
