#include "measure/open_counters.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "engines/direct/task/run_counter.hpp"
#include "engines/perf/task/run_counter.hpp"
#include "engines/soft/events.hpp"
#include "engines/soft/task/run_counter.hpp"
#include "launch/environment/path_search.hpp"
#include "launch/untranslatable.hpp"
#include "measure/cpus/cpu_run_counter.hpp"
#include "measure/named_regions.hpp"
#include "text/words.hpp"

namespace perftally::tool {
namespace {

std::string command_line_of(pid_t id) {
  const auto text = os::read_file(fmt::format("/proc/{}/cmdline", id), 4096);
  if (!text || text->empty()) return "COMMAND";
  std::vector<std::string> words;
  const std::size_t size = text->size() - (text->back() == '\0' ? 1 : 0);
  for (const std::string_view word : split({text->data(), size}, '\0'))
    words.push_back(quoted_for_shell(word));
  return join(words, " ");
}

Error cannot_attach(const MeasureOptions& options, std::span<const events::Event> events) {
  std::vector<std::string> names;
  for (const events::Event& event : events) {
    if (soft::tally_index(event)) names.push_back(event.name);
  }
  const pid_t id = (options.processes.empty() ? options.threads : options.processes).front();
  return {Errc::unsupported, "the soft engine counts only a program that it launches",
          fmt::format("perftally stat --engine soft -e {} -- {}",
                      names.empty() ? "instructions" : quoted_for_shell(join(names, ",")),
                      command_line_of(id))};
}

/// Why the soft engine could not count this run. Inspects the program only if there is no PMU.
/// Otherwise the launch finds out whether it can be translated.
std::optional<Error> why_untranslatable(const MeasureSetup& setup) {
  const MeasureOptions& options = setup.options;
  const bool may_stand_in = !setup.limits.no_pmu.empty();
  if (!may_stand_in && options.engine != Engine::soft) return std::nullopt;
  if (options.attaches()) return cannot_attach(options, setup.resolved.events);
  if (!may_stand_in) return std::nullopt;
  const auto check = translator::inspect(locate(options.command.front()).c_str());
  return is_refused(check) ? std::optional{untranslatable_error(check)} : std::nullopt;
}

soft::TaskOptions soft_options(const MeasureOptions& options, bool has_events, int region_table) {
  return {.inherit = options.inherit,
          .per_thread = options.per_thread,
          .repeatable = options.repeatable,
          .by_function = options.by_function || (options.by_function_if_soft && has_events),
          .only_in = options.only_in,
          .geometry = options.geometry.value_or(translator::usual_geometry),
          .region_table = region_table};
}

/// For the perf and bpf engines, which both count through perf_event and so need groups.
std::unique_ptr<RunCounter> open_grouped(const MeasureSetup& setup, EngineShare& share,
                                         const Assignment& assignment) {
  const MeasureOptions& options = setup.options;
  events::Plan plan =
      metrics::plan_for_metrics(std::move(share.events), setup.machine, setup.resolved.selection);
  if (assignment.by_cpu)
    return open_cpu_run_counter(share.engine, std::move(plan), options, setup.machine);
  // With nothing for the kernel to count, the translator alone tells the threads apart.
  const bool per_thread =
      options.per_thread && (assignment.engine() != Engine::soft || !plan.groups.empty());
  return perf::open_run_counter(std::move(plan),
                                {.threads = options.threads,
                                 .processes = options.processes,
                                 .inherit = options.inherit,
                                 .per_thread = per_thread,
                                 .has_intervals = options.interval.has_value()},
                                os::Kernel::host(), setup.machine);
}

Result<RunCounters> open_within(const EngineLimits& limits, const MeasureSetup& setup) {
  const MeasureOptions& options = setup.options;
  auto assignment = assign(setup.resolved.events, demand_of(options), limits);
  PERFTALLY_TRY(assignment);
  RunCounters opened{std::move(*assignment)};
  // A new table keeps the runs apart, and keeps --prepare's regions out.
  opened.regions = offer_regions(setup, opened.assignment.region_engine);
  const int region_table = opened.regions ? opened.regions->file.get() : -1;
  for (EngineShare& share : opened.assignment.shares) {
    Result<std::unique_ptr<RunCounter>> counter = std::unique_ptr<RunCounter>{};
    if (share.engine == Engine::soft) {
      auto ledger = soft::LedgerFile::create();
      if (!ledger) {
        opened.regions.reset();
        return open_within({limits.no_pmu, ledger.error()}, setup);
      }
      const auto wanted = soft_options(options, !share.events.empty(), region_table);
      counter = soft::open_run_counter(std::move(*ledger), std::move(share.events), wanted);
    } else if (share.engine == Engine::direct) {
      counter = direct::open_run_counter(share.events, setup.machine, options.event_dir);
    } else {
      counter = open_grouped(setup, share, opened.assignment);
    }
    PERFTALLY_TRY(counter);
    opened.counters.push_back(std::move(*counter));
  }
  return opened;
}

}  // namespace

EngineDemand demand_of(const MeasureOptions& options) {
  EngineDemand demand{.engine = options.engine,
                      .needs_translator = options.splits_code() || options.geometry.has_value()};
  if (options.attaches()) demand.target = TargetKind::running_tasks;
  if (options.system_wide()) demand.target = TargetKind::cpus;
  return demand;
}

Result<RunCounters> open_counters(const MeasureSetup& setup) {
  EngineLimits limits = setup.limits;
  limits.untranslatable = why_untranslatable(setup);
  return open_within(limits, setup);
}

}  // namespace perftally::tool
