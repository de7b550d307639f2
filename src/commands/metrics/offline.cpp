#include "commands/metrics/offline.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "events/machine/cpu_ids.hpp"
#include "metrics/inference.hpp"

namespace perftally::tool {
namespace {

using metrics::Metric;

/// The CPU that the counts are from.
struct CountedMachine {
  events::Machine machine;
  metrics::Constants constants;
  std::string note;  ///< How the CPU was chosen, if neither the user nor the file named it.
};

/// Gives the machine its model's usual PMUs: evaluating a file needs no real access to them.
events::Machine with_pmu(events::Machine machine) {
  auto described = events::machine_of_id(events::id_of(machine));
  if (!described || (machine.origin == events::Origin::dump && !machine.core_pmus.empty()))
    return machine;
  described->cpu = machine.cpu;
  return std::move(*described);
}

Result<CountedMachine> find_machine(const OfflineOptions& options, const std::string& saved_id,
                                    std::span<const Count> counts) {
  if (auto machine = events::machine_of_id(options.cpuid.empty() ? saved_id : options.cpuid))
    return CountedMachine{std::move(*machine)};
  if (!options.cpuid.empty()) {
    auto machine = events::Machine::from_cpuid_dump(options.cpuid);
    PERFTALLY_TRY(machine);
    return CountedMachine{with_pmu(std::move(*machine)), metrics::constants_of_dump(options.cpuid)};
  }
  // Ratios are the same on every CPU, so they need no CPU model.
  const bool only_ratios = !options.metrics.empty() && metrics::events_for(options.metrics);
  const auto id = only_ratios ? std::string{} : metrics::infer_cpu(counts);
  PERFTALLY_TRY(id);
  if (auto machine = events::machine_of_id(*id)) {
    return CountedMachine{.machine = std::move(*machine),
                          .note = "the CPU was told from the events; --cpuid names another"};
  }
  return CountedMachine{.machine = with_pmu(events::Machine::host()),
                        .note = "the CPU was taken to be this machine's; --cpuid names another"};
}

std::string describe(const events::Machine& machine) {
  std::vector<std::string> cores;
  for (const events::CorePmu& pmu : machine.core_pmus) {
    if (!pmu.microarchitecture.empty()) cores.push_back(pmu.microarchitecture);
  }
  if (machine.cpu != events::id_of(machine) || cores.empty()) return machine.cpu;
  return fmt::format("{} ({})", machine.cpu, join(cores, " and "));
}

std::string whole_tree(const metrics::MetricLibrary& library) {
  int deepest = 1;
  for (const auto& definition : library.definitions())
    deepest = std::max(deepest, definition->level);
  return fmt::format("TopdownL{}", deepest);
}

class SectionEvaluator {
 public:
  SectionEvaluator(const metrics::Selection& selection, const events::Catalog& catalog, bool asked)
      : selection_(selection), catalog_(catalog), asked_(asked) {}

  MetricsSection operator()(const CountsSection& section) {
    // Most sections have the same events as the previous one, and can reuse its MetricSet.
    const auto shape = [](const Count& count) {
      return std::pair{std::string_view{count.counted_as()}, count.value().has_value()};
    };
    if (!std::ranges::equal(section.counts, bound_to_, {}, shape, shape)) bind(section.counts);
    std::vector<Metric> all = set_.evaluate(section.counts, section.elapsed_ns);
    for (const auto& [core_type, ratios] : by_core_type_) {
      for (Metric& ratio : ratios.evaluate(section.counts)) {
        auto definition = std::make_shared<metrics::Definition>(*ratio.definition);
        definition->pmu = core_type;
        ratio.definition = std::move(definition);
        all.push_back(std::move(ratio));
      }
    }
    std::erase_if(all, [&](const Metric& one) {
      return asked_ ? !one.requested : !one.value && !one.contradicted;
    });
    add_unbound_ratios(all);
    all.shrink_to_fit();  // Most were erased, and a file may have a million sections.
    return {section.name, std::move(all)};
  }

 private:
  /// On a hybrid CPU, each type of core gets its own ratios. perf scales each type's count up to
  /// the whole time, so those counts cannot be added.
  void bind(std::span<const Count> counts) {
    bound_to_ = counts;
    set_ = metrics::MetricSet{metrics::events_of(counts, &catalog_), selection_};
    by_core_type_.clear();
    for (const std::string& core_type : metrics::core_types_in(counts)) {
      by_core_type_.emplace_back(
          core_type,
          metrics::MetricSet{metrics::events_on(core_type, counts), {.ratios = selection_.ratios}});
    }
  }

  /// A MetricSet omits a ratio whose first input is missing. If it was requested, list it with a
  /// reason.
  void add_unbound_ratios(std::vector<Metric>& all) const {
    for (const std::string_view name : split(selection_.ratios, ',')) {
      const metrics::Definition* ratio = metrics::find_ratio(name);
      const auto is_it = [&](const Metric& one) { return one.definition->name == ratio->name; };
      if (ratio == nullptr || std::ranges::any_of(all, is_it)) continue;
      std::vector<std::string> inputs;
      const auto formula = metrics::Formula::parse(ratio->formula);
      for (const metrics::Input& input : formula->inputs()) inputs.push_back(input.name);
      all.insert(all.begin(), {.name = ratio->name,
                               .definition = std::make_shared<const metrics::Definition>(*ratio),
                               .reason = "needs " + join(inputs, " and ")});
    }
  }

  const metrics::Selection& selection_;
  const events::Catalog& catalog_;
  bool asked_;
  std::span<const Count> bound_to_;
  metrics::MetricSet set_;
  std::vector<std::pair<std::string, metrics::MetricSet>> by_core_type_;
};

/// Names the CPU if its formulas were used, and notes the corrections that they lacked.
void add_remarks(FileMetrics& evaluation, const CountedMachine& counted) {
  std::set<std::string> uncorrected;
  bool needs_cpu = false;
  for (const MetricsSection& section : evaluation.sections) {
    for (const Metric& metric : section.metrics) {
      uncorrected.insert(metric.uncorrected.begin(), metric.uncorrected.end());
      needs_cpu = needs_cpu || metric.has_own_line();
    }
  }
  if (!needs_cpu) return;
  evaluation.cpu = describe(counted.machine);
  evaluation.cpu_id = events::id_of(counted.machine);
  if (!counted.note.empty()) evaluation.notes.push_back(counted.note);
  if (uncorrected.empty()) return;
  evaluation.notes.push_back(
      fmt::format("the file has no {}, so the shares marked proxy lack that small correction",
                  join(std::vector(uncorrected.begin(), uncorrected.end()), " or ")));
}

}  // namespace

Result<FileMetrics> evaluate_file(const OfflineOptions& options) {
  const auto file = read_counts_file(options.file);
  PERFTALLY_TRY(file);
  const auto known = [](const CountsSection& section) {
    return std::ranges::count_if(section.counts,
                                 [](const Count& one) { return one.value().has_value(); });
  };
  const std::vector<Count>& fullest =
      (file->total ? *file->total : *std::ranges::max_element(file->sections, {}, known)).counts;

  const auto counted = find_machine(options, file->cpu_id, fullest);
  PERFTALLY_TRY(counted);
  const auto library = metrics::MetricLibrary::open(counted->machine, options.event_dir);
  PERFTALLY_TRY(library);
  const bool asked = !options.metrics.empty();
  const auto selection =
      metrics::select_for(fullest, asked ? options.metrics : whole_tree(*library), *library,
                          counted->constants, options.constants);
  PERFTALLY_TRY(selection);

  FileMetrics evaluation{.notes = file->notes, .notes_on_file = file->notes.size()};
  SectionEvaluator evaluate{*selection, library->catalog(), asked};
  for (const CountsSection& section : file->sections)
    evaluation.sections.push_back(evaluate(section));
  if (file->total) evaluation.total = evaluate(*file->total);
  std::erase_if(evaluation.sections,
                [](const MetricsSection& section) { return section.metrics.empty(); });
  if (evaluation.sections.empty() && evaluation.total && !evaluation.total->metrics.empty())
    evaluation.sections.push_back(*std::exchange(evaluation.total, {}));
  if (evaluation.sections.empty()) {
    return Error{
        Errc::invalid_argument,
        fmt::format("the counts in {} suffice for no ratio or top-down metric{}{}", options.file,
                    file->notes.empty() ? "" : "; ", join(file->notes, "; ")),
        "name a metric with -M to see what it needs"};
  }
  add_remarks(evaluation, *counted);
  return evaluation;
}

}  // namespace perftally::tool
