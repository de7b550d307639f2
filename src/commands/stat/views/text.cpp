// The default output of `stat`: tables for people to read.

#include <fmt/core.h>

#include "base/text.hpp"
#include "commands/stat/views/views.hpp"
#include "results/function_sums.hpp"
#include "results/views/function_text.hpp"
#include "text/tables/count_table.hpp"
#include "text/tables/metric_tree.hpp"
#include "text/tables/table.hpp"
#include "text/words.hpp"

namespace perftally::tool {
namespace {

std::string id_list(std::string_view kind, std::span<const pid_t> ids) {
  std::vector<std::string> numbers;
  for (const pid_t id : ids) numbers.push_back(std::to_string(id));
  return fmt::format("{} {}", kind, join(numbers, ", "));
}

std::string engines_of(const ResultSection& section) {
  std::vector<std::string> names;
  for (const Count& count : section.counts) {
    const std::string name{to_string(count.engine())};
    if (count.value() && std::ranges::count(names, name) == 0) names.push_back(name);
  }
  if (names.empty()) return "nothing counted";
  return join(names, " and ") + (names.size() == 1 ? " engine" : " engines");
}

std::string cpu_list(const os::CpuList& cpus) {
  const std::string list = os::format_cpu_list(cpus);
  if (list.size() > 12) return plural(cpus.size(), "CPU");
  return (cpus.size() == 1 ? "CPU " : "CPUs ") + list;
}

std::string headline(const RunResult& result) {
  std::vector<std::string> parts{duration(result.elapsed_ns)};
  if (result.translated) parts.front() += " (perturbed)";
  if (!result.total.runs.empty()) parts.push_back("mean of " + plural(result.runs, "run"));
  if (!result.processes.empty()) parts.push_back(id_list("process", result.processes));
  if (!result.thread_ids.empty()) parts.push_back(id_list("thread", result.thread_ids));
  if (!result.cpus.empty()) parts.push_back(cpu_list(result.cpus));
  if (!result.command.empty()) parts.push_back(fmt::format("exit {}", result.exit_status));
  parts.push_back(engines_of(result.total));
  if (const auto cpu = result.controls.pinned_cpu) parts.push_back(fmt::format("CPU {}", *cpu));
  if (!result.controls.only_in.empty())
    parts.push_back("only in " + printable(result.controls.only_in));
  if (result.user_space_only) parts.emplace_back("user space only");
  return headline_of(parts);
}

bool is_idle_cgroup(const ResultSection& section) {
  bool any = false;
  for (const Count& count : section.counts) {
    if (count.engine() == Engine::rusage) continue;  // The elapsed time.
    if (count.enabled_ns() > 0) return false;
    any = any || count.value();
  }
  return any && !section.cgroup.empty();
}

/// Names the thread, place or cgroup that a section covers. Empty for a total.
std::vector<std::string> title_of(const ResultSection& section) {
  std::vector<std::string> parts;
  if (const auto& thread = section.thread)
    parts.push_back(fmt::format("thread {} {}", thread->id, printable(thread->name)));
  if (section.place.grouping != Grouping::all) parts.push_back(section.place.name());
  if (section.place.grouping == Grouping::core || section.place.grouping == Grouping::socket)
    parts.push_back(plural(std::ranges::max(section.cpu_counts), "CPU"));
  if (!section.cgroup.empty()) parts.push_back("cgroup " + for_terminal(section.cgroup));
  if (is_idle_cgroup(section)) parts.emplace_back("did not run");
  return parts;
}

std::string table_of(const ResultSection& section, CountTableOptions options) {
  std::vector<Count> counts;
  std::vector<metrics::Metric> metrics;
  std::vector<std::string> spreads;
  for (std::size_t index = 0; index < section.counts.size(); ++index) {
    if (!section.has(index)) continue;
    for (const metrics::Metric& metric : section.metrics) {
      if (metric.beside == index) metrics.emplace_back(metric).beside = counts.size();
    }
    counts.push_back(section.counts[index]);
    const auto spread = section.spread(index);
    spreads.push_back(spread ? fmt::format("+-{:.2f}%", *spread) : "");
  }
  options.extra = spreads;
  return format_counts(counts, metrics, options) + format_metrics(section.metrics, options.indent);
}

/// Whether some count is unavailable for a reason that the total's table does not already give.
bool has_new_reason(const ResultSection& section, const ResultSection& total) {
  for (std::size_t index = 0; index < section.counts.size(); ++index) {
    const Count& count = section.counts[index];
    if (count.value() || !section.has(index)) continue;
    if (std::ranges::count(total.counts, count.reason(), &Count::reason) == 0) return true;
  }
  return false;
}

/// False if the section's metric lines would only repeat why the total's metrics have no value.
bool has_new_metric(const ResultSection& section, const ResultSection& total) {
  return std::ranges::any_of(section.metrics, [&](const metrics::Metric& metric) {
    return metric.has_own_line() &&
           (metric.value ||
            std::ranges::count(total.metrics, metric.reason, &metrics::Metric::reason) == 0);
  });
}

std::string region_text(const RegionResult& region, const ResultSection& total) {
  std::vector<std::string> own;
  bool nests = false;
  for (std::size_t index = 0; index < region.exclusive.counts.size(); ++index) {
    const Count& count = region.exclusive.counts[index];
    own.push_back(count.value() ? format_value(count) + " self" : "");
    nests = nests || count.value() != region.inclusive.counts[index].value();
  }
  if (!nests) own.clear();
  return fmt::format("\n  region {} · {}\n{}", printable(region.name), plural(region.calls, "call"),
                     format_counts(region.inclusive.counts, region.inclusive.metrics,
                                   {.extra = own,
                                    .indent = "    ",
                                    .with_reasons = has_new_reason(region.inclusive, total)})) +
         (has_new_metric(region.inclusive, total) ? format_metrics(region.inclusive.metrics, "    ")
                                                  : "");
}

}  // namespace

std::string as_text(const RunResult& result) {
  std::string out = headline(result) + '\n' + table_of(result.total, {.per = result.per});
  for (const ResultSection& section : result.parts()) {
    out += '\n' + broken_to_fit("  " + join(title_of(section), " · "));
    out += table_of(section, {.per = result.per,
                              .indent = "    ",
                              .with_reasons = has_new_reason(section, result.total)});
  }
  for (const RegionResult& region : result.regions) out += region_text(region, result.total);
  out += functions_text(result.functions, split_by_function(result));
  return result.notes.empty() ? out : out + '\n' + notes_text(texts_of(result.notes));
}

std::string interval_text(std::span<const ResultSection> sections, std::optional<double> per) {
  std::string out;
  for (const ResultSection& section : sections) {
    std::vector<std::string> title = title_of(section);
    const double seconds = static_cast<double>(section.interval_end_ns.value_or(0)) / 1e9;
    title.insert(title.begin(), fmt::format("{:.3f} s", seconds));
    out += broken_to_fit(join(title, " · ")) + table_of(section, {.per = per});
  }
  return out + '\n';
}

}  // namespace perftally::tool
