#include "commands/metrics/offline.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "commands/metrics/inference.hpp"
#include "events/machine/cpu_ids.hpp"

namespace perftally::tool {
namespace {

using metrics::Metric;

/// The CPU that the counts are from.
struct Subject {
  events::Machine machine;
  metrics::Constants constants;
  std::string note;  ///< How it was chosen, if nobody said.
};

/// Offline it does not matter whether it exposed a PMU.
events::Machine with_pmu(events::Machine machine) {
  auto described = events::machine_of_id(events::id_of(machine));
  if (!described || (machine.origin == events::Origin::dump && !machine.core_pmus.empty()))
    return machine;
  described->cpu = machine.cpu;
  return std::move(*described);
}

Result<Subject> find_subject(const OfflineOptions& options, const std::string& saved_id,
                             std::span<const Count> counts) {
  if (auto machine = events::machine_of_id(options.cpuid.empty() ? saved_id : options.cpuid))
    return Subject{std::move(*machine)};
  if (!options.cpuid.empty()) {
    auto machine = events::Machine::from_cpuid_dump(options.cpuid);
    PERFTALLY_TRY(machine);
    return Subject{with_pmu(std::move(*machine)), metrics::constants_of_dump(options.cpuid)};
  }
  // Ratios are the same everywhere.
  const bool only_ratios = !options.metrics.empty() && metrics::events_for(options.metrics);
  const auto id = only_ratios ? std::string{} : infer_cpu(counts);
  PERFTALLY_TRY(id);
  if (auto machine = events::machine_of_id(*id)) {
    return Subject{.machine = std::move(*machine),
                   .note = "the CPU was told from the events; --cpuid names another"};
  }
  return Subject{.machine = with_pmu(events::Machine::host()),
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

class PartEvaluator {
 public:
  PartEvaluator(const metrics::Selection& selection, const events::Catalog& catalog, bool asked)
      : selection_(selection), catalog_(catalog), asked_(asked) {}

  EvaluatedPart operator()(const CountedPart& part) {
    // Most parts have the events of the one before.
    const auto shape = [](const Count& count) {
      return std::pair{std::string_view{count.counted_as()}, count.value().has_value()};
    };
    if (!std::ranges::equal(part.counts, bound_to_, {}, shape, shape)) bind(part.counts);
    std::vector<Metric> all = set_.evaluate(part.counts, part.elapsed_ns);
    for (const auto& [core_type, ratios] : by_core_type_) {
      for (Metric& ratio : ratios.evaluate(part.counts)) {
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
    return {part.name, std::move(all)};
  }

 private:
  /// perf scales each type of core's count up to the whole time, so they cannot be added.
  void bind(std::span<const Count> counts) {
    bound_to_ = counts;
    set_ = metrics::MetricSet{events_of(counts, &catalog_), selection_};
    by_core_type_.clear();
    for (const std::string& core_type : core_types_in(counts)) {
      by_core_type_.emplace_back(core_type, metrics::MetricSet{events_on(core_type, counts),
                                                               {.ratios = selection_.ratios}});
    }
  }

  /// A set leaves out a ratio whose first input it lacks.
  void add_unbound_ratios(std::vector<Metric>& all) const {
    for (const std::string_view name : split(selection_.ratios, ',')) {
      const auto is_it = [&](const metrics::Definition& one) {
        return equal_ignoring_case(one.name, name);
      };
      const auto ratio = std::ranges::find_if(metrics::definitions(), is_it);
      if (ratio == metrics::definitions().end() ||
          std::ranges::any_of(all, [&](const Metric& one) { return is_it(*one.definition); }))
        continue;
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

/// Names the CPU only if its formulas were used, and says what they lacked.
void add_remarks(Evaluation& evaluation, const Subject& subject) {
  std::set<std::string> uncorrected;
  bool needs_cpu = false;
  for (const EvaluatedPart& part : evaluation.parts) {
    for (const Metric& metric : part.metrics) {
      uncorrected.insert(metric.uncorrected.begin(), metric.uncorrected.end());
      needs_cpu = needs_cpu || metric.has_own_line();
    }
  }
  if (!needs_cpu) return;
  evaluation.cpu = describe(subject.machine);
  evaluation.cpu_id = events::id_of(subject.machine);
  if (!subject.note.empty()) evaluation.notes.push_back(subject.note);
  if (uncorrected.empty()) return;
  evaluation.notes.push_back(
      fmt::format("the file has no {}, so the shares marked proxy lack that small correction",
                  join(std::vector(uncorrected.begin(), uncorrected.end()), " or ")));
}

}  // namespace

Result<Evaluation> evaluate_file(const OfflineOptions& options) {
  const auto file = read_counts_file(options.file);
  PERFTALLY_TRY(file);
  const auto known = [](const CountedPart& part) {
    return std::ranges::count_if(part.counts,
                                 [](const Count& one) { return one.value().has_value(); });
  };
  const std::vector<Count>& fullest =
      (file->total ? *file->total : *std::ranges::max_element(file->parts, {}, known)).counts;

  const auto subject = find_subject(options, file->cpu_id, fullest);
  PERFTALLY_TRY(subject);
  const auto library = metrics::MetricLibrary::open(subject->machine, options.event_dir);
  PERFTALLY_TRY(library);
  const bool asked = !options.metrics.empty();
  const auto selection = select_for(fullest, asked ? options.metrics : whole_tree(*library),
                                    *library, subject->constants, options.constants);
  PERFTALLY_TRY(selection);

  Evaluation evaluation{.notes = file->notes, .notes_on_file = file->notes.size()};
  PartEvaluator evaluate{*selection, library->catalog(), asked};
  for (const CountedPart& part : file->parts) evaluation.parts.push_back(evaluate(part));
  if (file->total) evaluation.total = evaluate(*file->total);
  std::erase_if(evaluation.parts, [](const EvaluatedPart& part) { return part.metrics.empty(); });
  if (evaluation.parts.empty() && evaluation.total && !evaluation.total->metrics.empty())
    evaluation.parts.push_back(*std::exchange(evaluation.total, {}));
  if (evaluation.parts.empty()) {
    return Error{
        Errc::invalid_argument,
        fmt::format("the counts in {} suffice for no ratio or top-down metric{}{}", options.file,
                    file->notes.empty() ? "" : "; ", join(file->notes, "; ")),
        "name a metric with -M to see what it needs"};
  }
  add_remarks(evaluation, *subject);
  return evaluation;
}

}  // namespace perftally::tool
