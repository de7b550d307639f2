#include "results/run_result.hpp"

#include <sys/utsname.h>

#include <algorithm>

#include "base/text.hpp"
#include "events/machine/cpu_ids.hpp"
#include "metrics/statistics.hpp"

namespace perftally::tool {

void ResultSection::derive_metrics(const metrics::MetricSet& set,
                                   std::optional<std::uint64_t> elapsed_ns) {
  metrics = set.evaluate(counts, elapsed_ns);
  if (!includes_idle_time) return;
  for (metrics::Metric& metric : metrics) {
    if (metric.definition->name != "cpus-utilized") continue;
    // The value is the same as perf's, but it includes idle time, so "busy" would be wrong.
    auto busy_or_idle = std::make_shared<metrics::Definition>(*metric.definition);
    busy_or_idle->caption = "CPUs, busy or idle";
    metric.definition = std::move(busy_or_idle);
  }
}

void ResultSection::add_flag(Flag flag, std::optional<Engine> engine) {
  bool any = false;
  for (Count& count : counts) {
    if (!count.value() || (engine && count.engine() != engine)) continue;
    count = with_flags(count, flag);
    any = true;
  }
  for (metrics::Metric& metric : metrics) {
    if (any && metric.value) metric.flags |= flag;
  }
}

std::optional<std::size_t> ResultSection::aggregated_cpus(std::size_t count) const {
  if (place.grouping != Grouping::core && place.grouping != Grouping::socket) return std::nullopt;
  return cpu_counts[count];
}

std::optional<double> ResultSection::spread(std::size_t count) const {
  if (runs.empty() || !counts[count].value()) return std::nullopt;
  std::vector<std::uint64_t> values;
  for (const auto& value : runs[count]) {
    if (value) values.push_back(*value);
  }
  if (values.size() < 2) return std::nullopt;
  return metrics::relative_standard_error(values);
}

const metrics::Metric* ResultSection::metric_beside(std::size_t count) const {
  return metrics::first_beside(metrics, count);
}

std::uint64_t FunctionCounts::count_of(const std::string& event) const {
  const auto found = counts.find(event);
  return found != counts.end() ? found->second : 0;
}

MachineSummary MachineSummary::of_host(const events::Machine& machine) {
  utsname system{};
  uname(&system);
  return {.arch = machine.arch,
          .cpu = machine.cpu,
          .kernel = system.release,
          .id = events::id_of(machine)};
}

std::vector<std::pair<std::string, std::string>> Controls::words() const {
  std::vector<std::pair<std::string, std::string>> all;
  const auto add = [&](const char* key, std::string_view word) {
    if (!word.empty()) all.emplace_back(key, word);
  };
  add("aslr", aslr ? "on" : "off");
  add("only_in", as_utf8(only_in));
  add("geometry", geometry);
  add("limited_by", limited_by);
  add("cut_short", cut_short);
  if (had_input) add("input", *had_input ? "given" : "none");
  if (output) {
    add("output", name_of(output->output));
    add("errors", name_of(output->errors));
    add("terminal_size", output->terminal_size);
  }
  if (environment) {
    add("environment", "fixed");
    add("hash_seeds", environment->fixes_hash_seeds ? "fixed" : "passed");
    add("random", random_bytes_fixed ? "fixed" : "on");
  }
  return all;
}

void RunResult::note(Note added) {
  if (std::ranges::count(notes, added) == 0) notes.push_back(std::move(added));
}

}  // namespace perftally::tool
