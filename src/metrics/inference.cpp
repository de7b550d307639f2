#include "metrics/inference.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.hpp"
#include "events/machine/cpu_ids.hpp"
#include "events/names/builtin.hpp"
#include "metrics/event_name.hpp"
#include "metrics/library.hpp"

namespace perftally::metrics {
namespace {

/// How many of a selection's metrics can be computed from some counts, and their values.
struct Fit {
  std::vector<double> values;  ///< Ascending.
  std::vector<std::string> names;
  std::size_t events_used = 0;
  std::ptrdiff_t uncorrected = 0;

  Fit(const Selection& selection, std::span<const events::Event> events,
      std::span<const Count> counts) {
    const MetricSet set{events, selection};
    events_used = set.events_used();
    for (const Metric& metric : set.evaluate(counts, 1)) {
      if (!metric.has_own_line() || (!metric.value && !metric.contradicted)) continue;
      values.push_back(metric.value.value_or(0));
      names.push_back(metric.definition->name);
      uncorrected += std::ssize(metric.uncorrected);
    }
    std::ranges::sort(values);
  }

  [[nodiscard]] auto rank() const { return std::pair{values.size(), events_used}; }
  [[nodiscard]] bool agrees_with(const Fit& other) const {
    return std::ranges::equal(values, other.values,
                              [](double a, double b) { return std::abs(a - b) < 1e-6; });
  }
};

bool is_raw(const EventName& name) {
  return name.name.empty() || (name.key.starts_with('r') && parse_unsigned(name.key.substr(1), 16));
}

/// Whether the name was written as an alias of its key. The key then does not tell which types of
/// core have the event.
bool is_alias(const EventName& name) {
  return name.terms.empty() && !equal_ignoring_case(name.key, name.name);
}

/// The names of the events in the built-in top-down formulas of all CPUs, as keys without terms.
std::set<std::string> topdown_event_names() {
  std::set<std::string> cores;
  for (const std::string& id : events::known_ids()) {
    for (const auto& core :
         events::core_types(events::machine_of_id(id).value_or(events::Machine{})))
      cores.insert(core.microarchitecture);
  }
  std::set<std::string> names;
  for (const std::string& core : cores) {
    for (const Definition& metric : topdown_definitions(core)) {
      const Formula formula = Formula::parse(metric.formula).value();
      for (const Input& input : formula.inputs()) {
        const std::string key = EventName::parse(input.name).key;
        names.insert(key.substr(0, key.find(',')));
      }
    }
  }
  return names;
}

/// Every CPU's formulas are tried in turn, which is slow for a long list. So keep only the counts
/// that some formula could use, and one count of each core PMU.
std::vector<Count> topdown_candidates(std::span<const Count> counts) {
  constexpr std::size_t short_list = 200;
  if (counts.size() <= short_list) return {counts.begin(), counts.end()};
  static const std::set<std::string> wanted = topdown_event_names();
  std::set<std::string> pmus;
  std::vector<Count> kept;
  for (const Count& count : counts) {
    const EventName name = EventName::parse(count.counted_as());
    if ((name.names_core_pmu() && pmus.insert(name.pmu).second) || is_raw(name) ||
        wanted.contains(name.key.substr(0, name.key.find(','))))
      kept.push_back(count);
  }
  return kept;
}

}  // namespace

std::vector<std::string> core_types_in(std::span<const Count> counts) {
  constexpr std::size_t most_types = 16;  // No CPU has more than four.
  std::vector<std::string> pmus;
  bool hybrid = false;
  for (const Count& count : counts) {
    const EventName name = EventName::parse(count.counted_as());
    if (!name.names_core_pmu() || name.pmu == "cpu") continue;
    if (pmus.size() < most_types && std::ranges::count(pmus, name.pmu) == 0)
      pmus.push_back(name.pmu);
    hybrid = hybrid || name.names_core_type() || pmus.size() > 1;
  }
  return hybrid ? pmus : std::vector<std::string>{};
}

std::vector<events::Event> events_on(std::string_view core_type, std::span<const Count> counts) {
  std::vector<events::Event> events = events_of(counts);
  for (events::Event& event : events) {
    const EventName name = EventName::parse(event.canonical);
    event.canonical = name.pmu == core_type ? name.key : "";
  }
  return events;
}

std::vector<events::Event> events_of(std::span<const Count> counts,
                                     const events::Catalog* catalog) {
  const bool hybrid = !core_types_in(counts).empty();
  const bool has_guests = std::ranges::any_of(counts, [](const Count& count) {
    return EventName::parse(count.counted_as()).filter().find('G') != std::string::npos;
  });
  std::set<std::string_view> counted;
  for (const Count& count : counts) {
    if (count.value()) counted.insert(count.counted_as());
  }
  std::vector<events::Event> events;
  events.reserve(counts.size());
  for (const Count& count : counts) {
    EventName name = EventName::parse(count.counted_as());
    std::string modes = name.filter();
    if (!has_guests) std::erase(modes, 'H');  // perf may add :H by itself, to some events only.
    std::erase_if(name.modifiers, [](char letter) { return letter != 'R'; });
    // Ratios know events by their generic names.
    const bool is_plain = name.terms.empty() && name.modifiers.empty() &&
                          (name.pmu.empty() || (name.names_core_pmu() && !hybrid));
    events::Event event{.canonical = is_plain ? name.key : name.spelled()};
    if (!modes.empty()) static_cast<void>(add_modifiers(event.modifiers, modes, modes));
    if (catalog != nullptr && (is_raw(name) || (hybrid && is_alias(name))))
      event.encodings = catalog->find(name.spelled()).value_or(events::Event{}).encodings;
    // Hide an uncounted event if another group did count the same event.
    const bool is_hidden = !count.value() && counted.contains(count.counted_as());
    events.push_back(is_hidden ? events::Event{} : std::move(event));
  }
  use_either_clock(events);
  return events;
}

Result<Selection> select_for(std::span<const Count> counts, std::string_view names,
                             const MetricLibrary& library, const Constants& defaults,
                             const Constants& given) {
  const auto events = events_of(counts, &library.catalog());
  Selection best;
  std::optional<Fit> best_fit;
  for (const Constants& guess : {Constants{}, Constants{{"#smt_on", 0}, {"#core_wide", 1}},
                                 Constants{{"#smt_on", 1}, {"#core_wide", 0}},
                                 Constants{{"#smt_on", 1}, {"#core_wide", 1}}}) {
    FormulaContext formula_context{.constants = given, .offline = true};
    formula_context.constants.insert(guess.begin(), guess.end());
    formula_context.constants.insert(defaults.begin(), defaults.end());
    auto selection = select(names, library, formula_context);
    PERFTALLY_TRY(selection);
    Fit fit{*selection, events, counts};
    if (best_fit && fit.rank() <= best_fit->rank()) continue;
    best = std::move(*selection);
    best_fit = std::move(fit);
  }
  return best;
}

Result<std::string> infer_cpu(std::span<const Count> all_counts) {
  struct Candidate {
    std::string id;
    Fit fit;
  };
  const std::vector<Count> counts = topdown_candidates(all_counts);
  const bool hybrid = std::ranges::any_of(counts, [](const Count& count) {
    return EventName::parse(count.counted_as()).names_core_type();
  });
  std::vector<Candidate> all;
  for (const std::string& id : events::known_ids()) {
    const events::Machine machine = events::machine_of_id(id).value_or(events::Machine{});
    const auto library = MetricLibrary::open(machine);
    if (machine.hybrid() != hybrid || !library || library->definitions().empty()) continue;
    const auto selection = select_for(counts, "topdown", *library);
    PERFTALLY_TRY(selection);
    Fit fit{*selection, events_of(counts, &library->catalog()), counts};
    if (!fit.values.empty()) all.push_back({id, std::move(fit)});
  }
  if (all.empty()) return std::string{};
  const Candidate& best = *std::ranges::max_element(all, {}, [](const Candidate& one) {
    return std::pair{one.fit.rank(), -one.fit.uncorrected};
  });
  for (const Candidate& other : all) {
    if (other.fit.rank() != best.fit.rank() || other.fit.agrees_with(best.fit)) continue;
    const auto name = [](const Candidate& one) {
      const auto machine = events::machine_of_id(one.id).value_or(events::Machine{});
      return fmt::format("{} ({})", one.id, events::core_types(machine).back().microarchitecture);
    };
    return Error{Errc::invalid_argument,
                 fmt::format("the counts may be from {} or from {}, whose formulas differ",
                             name(best), name(other)),
                 "name the CPU with --cpuid, by such an id or by its `cpuid -r` dump"};
  }
  return best.id;
}

Selection topdown_for(std::span<const Count> all_counts, const std::string& id) {
  const std::vector<Count> counts = topdown_candidates(all_counts);
  const auto machine = events::machine_of_id(id);
  // A shortcut: every formula needs a vendor-specific event, and most results have none.
  const auto is_generic = [&](const events::Event& event) {
    return events::find_builtin(*machine, event.canonical).has_value();
  };
  if (!machine || std::ranges::all_of(events_of(counts), is_generic)) return {};
  const auto library = MetricLibrary::open(*machine);
  if (!library) return {};
  const auto whole = select_for(counts, "topdown", *library);
  if (!whole) return {};
  const Fit fit{*whole, events_of(counts), counts};
  const auto part = select_for(counts, join(fit.names, ","), *library);
  return fit.names.empty() || !part ? Selection{} : *part;
}

}  // namespace perftally::metrics
