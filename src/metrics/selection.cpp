#include "metrics/selection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <set>

#include "base/text.hpp"
#include "events/names/suggest.hpp"
#include "metrics/compiled_metrics.hpp"

namespace perftally::metrics {
namespace {

using Definitions = std::vector<SharedDefinition>;

/// Removes Intel's prefix "tma_", so that a name matches with or without it.
std::string_view stem(std::string_view name) {
  return name.substr(name.starts_with("tma_") ? 4 : 0);
}

/// N for "topdownlN", "pipelinelN" and the like. Otherwise 0.
int level_named(std::string_view name) {
  if (name.ends_with("_group")) name.remove_suffix(6);
  if (name.empty() || name.back() < '1' || name.back() > '9') return 0;
  const std::string_view head = name.substr(0, name.size() - 1);
  const bool known = head == "topdownl" || head == "pipelinel" || head == "tma_l" || head == "tmal";
  return known ? name.back() - '0' : 0;
}

/// Stands in for a metric that only other CPUs have. Without a formula it evaluates as unavailable.
SharedDefinition without_formula(Definition definition) {
  definition.formula.clear();
  return std::make_shared<const Definition>(std::move(definition));
}

class MetricChooser {
 public:
  explicit MetricChooser(const MetricLibrary& library) : library_(library) {}

  Result<void> add(std::string_view typed) {
    const std::string name = lowercase(typed);
    if (name == "topdown") return add_levels(2, false);
    if (const int level = level_named(name); level > 0) return add_levels(level, true);
    if (add_all([&](const Definition& one) { return lowercase(one.name) == name; }) ||
        add_children(name) || add_group(name) || add_node(name))
      return {};
    if (auto elsewhere = any_topdown_definition(
            name.ends_with("_group") ? name.substr(0, name.size() - 6) : name)) {
      chosen_.push_back(without_formula(std::move(*elsewhere)));
      return {};
    }
    std::vector<std::string> known = group_names(library_);
    for (const Definition& one : definitions()) known.push_back(one.name);
    for (const SharedDefinition& one : library_.definitions()) known.push_back(one->name);
    return Error{Errc::unknown_event, fmt::format("unknown metric {}", events::quote(typed)),
                 events::suggest(typed, known,
                                 "`perftally list metric` shows the names, such as ipc and "
                                 "topdown; --event-dir adds a vendor's")};
  }

  /// Lists each core type's top-down tree, parents before children, and then the other metrics.
  [[nodiscard]] Definitions in_order() const {
    Definitions nodes = library_.definitions();
    std::erase_if(nodes, [&](const SharedDefinition& one) { return one->level == 0 || !has(one); });
    Definitions order;
    for (const SharedDefinition& node : nodes) {
      if (std::ranges::none_of(nodes, [&](const auto& other) { return is_child(*node, *other); }))
        add_subtree(node, nodes, order);
    }
    for (const SharedDefinition& one : chosen_) {
      const auto is_same = [&](const auto& other) {
        return other->name == one->name && other->pmu == one->pmu;
      };
      if (std::ranges::none_of(order, is_same)) order.push_back(one);
    }
    return order;
  }

 private:
  static bool is_child(const Definition& node, const Definition& of) {
    return node.parent == of.name && node.pmu == of.pmu && node.level > of.level;
  }

  static void add_subtree(const SharedDefinition& root, const Definitions& nodes,
                          Definitions& order) {
    order.push_back(root);
    for (const SharedDefinition& node : nodes) {
      if (is_child(*node, *root)) add_subtree(node, nodes, order);
    }
  }

  [[nodiscard]] bool has(const SharedDefinition& one) const {
    return std::ranges::count(chosen_, one) > 0;
  }

  bool add_all(const std::function<bool(const Definition&)>& is_wanted) {
    const std::size_t before = chosen_.size();
    for (const SharedDefinition& one : library_.definitions()) {
      if (is_wanted(*one)) chosen_.push_back(one);
    }
    return chosen_.size() > before;
  }

  bool add_node(std::string_view name) {
    return add_all(
        [&](const Definition& one) { return one.level > 0 && stem(one.name) == stem(name); });
  }

  bool add_group(std::string_view name) {
    return add_all([&](const Definition& one) {
      return std::ranges::any_of(
          one.groups, [&](const std::string& group) { return equal_ignoring_case(group, name); });
    });
  }

  /// "PARENT_group" selects the parent and its children.
  bool add_children(std::string_view name) {
    if (!name.ends_with("_group")) return false;
    name.remove_suffix(6);
    const auto is_child = [&](const Definition& one) {
      return !one.parent.empty() && stem(one.parent) == stem(name);
    };
    return add_all(is_child) && add_node(name);
  }

  /// Selects the levels from 1 to `level`.
  Result<void> add_levels(int level, bool must_exist) {
    int deepest = 0;
    for (const SharedDefinition& one : library_.definitions())
      deepest = std::max(deepest, one->level);
    if (must_exist && deepest > 0 && deepest < level && !library_.machine().core_pmus.empty()) {
      const bool tables_may_help =
          library_.machine().vendor != events::Vendor::amd && !library_.catalog().has_tables();
      return events::malformed(
          fmt::format("the top-down metrics at hand for this CPU end at level {}", deepest),
          fmt::format("ask for TopdownL{}{}", deepest,
                      tables_may_help ? ", or give tables that go deeper with --event-dir" : ""));
    }
    add_all([&](const Definition& one) { return one.level > 0 && one.level <= level; });
    if (deepest > 0) return {};
    for (const char* name : {"frontend_bound", "bad_speculation", "backend_bound", "retiring"}) {
      const bool is_intel = library_.machine().vendor == events::Vendor::intel;
      if (auto node = any_topdown_definition(fmt::format("{}{}", is_intel ? "tma_" : "", name)))
        chosen_.push_back(without_formula(std::move(*node)));
    }
    return {};
  }

  const MetricLibrary& library_;
  Definitions chosen_;
};

/// Finds the events that the metrics need and that -e does not list. They get the same modes as the
/// inputs that -e does list.
class EventAdder {
 public:
  explicit EventAdder(std::span<const events::Event> asked) : asked_(asked) {}

  void add_for(const CompiledMetrics& compiled) {
    std::set<std::size_t> indices;
    for (const std::size_t index : compiled.shown) {
      const CompiledMetric& metric = compiled.metrics[index];
      if (compiled.why_unavailable(metric).empty())
        indices.insert(metric.inputs.begin(), metric.inputs.end());
    }
    for (const std::size_t index : indices)
      of_cpu_.wanted.push_back({compiled.inputs[index].name, compiled.inputs[index].has_modes});
    for (const EventBinding& binding : bind_events(compiled, asked_)) {
      for (const std::size_t index : indices) {
        const InputEvent& input = compiled.inputs[index];
        if (!binding.events[index]) continue;
        of_cpu_.found.insert(key_of(in_modes({input.name, input.has_modes}, binding.filter)));
        if (input.follows_modes()) of_cpu_.add_modes(binding.filter);
      }
    }
  }

  void add_for_ratio(const std::string& name) {
    const Wanted wanted{EventName::parse(name), name != "task-clock"};
    of_ratios_.wanted.push_back(wanted);
    for (const events::Event& event : asked_) {
      if (!equal_ignoring_case(event.canonical, name)) continue;
      of_ratios_.found.insert(key_of(in_modes(wanted, modes_of(event))));
      if (wanted.follows_modes) of_ratios_.add_modes(modes_of(event));
    }
  }

  /// The events to add. With `-e instructions:u -M ipc`, for example, that is cycles:u.
  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> names;
    std::set<std::string> added;
    for (const auto& [own, other] : {std::pair{&of_ratios_, &of_cpu_}, {&of_cpu_, &of_ratios_}}) {
      std::vector<std::string> all_modes = own->modes.empty() ? other->modes : own->modes;
      if (all_modes.empty()) all_modes.emplace_back();
      for (const std::string& modes : all_modes) {
        for (const Wanted& wanted : own->wanted) {
          const EventName name = in_modes(wanted, modes);
          if (!own->found.contains(key_of(name)) && added.insert(key_of(name)).second)
            names.push_back(name.spelled());
        }
      }
    }
    return names;
  }

 private:
  struct Wanted {
    EventName name;
    bool follows_modes = false;
  };
  struct NeededEvents {
    std::vector<Wanted> wanted;
    std::set<std::string> found;     ///< The keys of the wanted events that -e lists.
    std::vector<std::string> modes;  ///< The modes of those events.

    void add_modes(const std::string& more) {
      if (std::ranges::count(modes, more) == 0) modes.push_back(more);
    }
  };

  static EventName in_modes(const Wanted& wanted, std::string_view modes) {
    EventName name = wanted.name;
    for (const char letter : name.filter(wanted.follows_modes ? modes : "")) {
      if (name.modifiers.find(letter) == std::string::npos) name.modifiers += letter;
    }
    return name;
  }
  static std::string key_of(const EventName& name) {
    return fmt::format("{}/{}/{}", name.pmu, name.key, name.filter());
  }

  std::span<const events::Event> asked_;
  NeededEvents of_ratios_;
  NeededEvents of_cpu_;
};

Result<std::string> whole_list(const MeasurementRequest& request, const Selection& selection,
                               const events::Catalog& catalog) {
  if (request.metrics.empty()) return request.events;
  Result<std::vector<events::Event>> asked = std::vector<events::Event>{};
  if (!request.events.empty()) asked = catalog.resolve(request.events);
  PERFTALLY_TRY(asked);
  EventAdder adder{*asked};
  if (!selection.ratios.empty()) {
    const auto needed = events_for(selection.ratios);
    PERFTALLY_TRY(needed);
    for (const std::string& name : *needed) adder.add_for_ratio(name);
  }
  if (selection.compiled) adder.add_for(*selection.compiled);
  std::vector<std::string> names = adder.names();
  if (!request.events.empty()) names.insert(names.begin(), request.events);
  return names.empty() ? std::string{request.fallback} : join(names, ",");
}

Result<ResolvedEvents> resolve_in(const MeasurementRequest& request, Selection selection,
                                  const events::Catalog& catalog) {
  auto list = whole_list(request, selection, catalog);
  PERFTALLY_TRY(list);
  Result<std::vector<events::Event>> events = std::vector<events::Event>{};
  if (!list->empty() || request.metrics.empty()) events = catalog.resolve(*list);
  PERFTALLY_TRY(events);
  return ResolvedEvents{std::move(*list), std::move(selection), std::move(*events)};
}

}  // namespace

Result<Selection> select(std::string_view names, const MetricLibrary& library,
                         const FormulaContext& formula_context) {
  MetricChooser chooser{library};
  std::vector<std::string> ratios;
  for (const std::string_view name : split(names, ',')) {
    if (find_ratio(name) != nullptr) {
      ratios.emplace_back(trim(name));
    } else {
      PERFTALLY_TRY(chooser.add(trim(name)));
    }
  }
  Selection selection{.ratios = join(ratios, ",")};
  if (const Definitions shown = chooser.in_order(); !shown.empty()) {
    auto compiled = compile(shown, library, formula_context);
    PERFTALLY_TRY(compiled);
    selection.compiled = std::make_shared<const CompiledMetrics>(std::move(*compiled));
  }
  return selection;
}

std::vector<std::string> group_names(const MetricLibrary& library) {
  std::set<std::string> groups{"TopdownL1"};
  for (const SharedDefinition& one : library.definitions()) {
    groups.insert(one->groups.begin(), one->groups.end());
    if (one->level > 0) groups.insert(fmt::format("TopdownL{}", one->level));
    if (!one->parent.empty()) groups.insert(one->parent + "_group");
  }
  std::vector<std::string> names{"topdown"};
  names.insert(names.end(), groups.begin(), groups.end());
  return names;
}

Result<ResolvedEvents> resolve(const MeasurementRequest& request, const events::Machine& machine) {
  if (request.metrics.empty() || std::ranges::all_of(split(request.metrics, ','), find_ratio)) {
    const auto catalog = events::Catalog::open(machine, {.event_dir = request.event_dir});
    PERFTALLY_TRY(catalog);
    return resolve_in(request, {.ratios = request.metrics}, *catalog);
  }
  const auto library = MetricLibrary::open(machine, request.event_dir);
  PERFTALLY_TRY(library);
  auto selection = select(request.metrics, *library, request.formula_context);
  PERFTALLY_TRY(selection);
  return resolve_in(request, std::move(*selection), library->catalog());
}

events::Plan plan_for_metrics(std::vector<events::Event> events, const events::Machine& machine,
                              const Selection& selection) {
  // Group the ratios in the order of their definitions, regardless of which ones were requested.
  const MetricSet set{events, {.compiled = selection.compiled}};
  return plan_groups(std::move(events), machine, set.ratio_hints(), set.cpu_metric_hints());
}

Result<MeasurementPlan> plan_measurement(const MeasurementRequest& request,
                                         const events::Machine& machine) {
  auto resolved = resolve(request, machine);
  PERFTALLY_TRY(resolved);
  auto plan = plan_for_metrics(std::move(resolved->events), machine, resolved->selection);
  return MeasurementPlan{std::move(resolved->list), std::move(resolved->selection),
                         std::move(plan)};
}

std::vector<SelectedMetric> describe(const Selection& selection, const events::Plan& plan) {
  std::vector<SelectedMetric> all;
  if (!selection.compiled) return all;
  const CompiledMetrics& compiled = *selection.compiled;
  const std::vector<EventBinding> bound = bind_events(compiled, plan.events);
  for (const std::size_t index : compiled.shown) {
    const CompiledMetric& metric = compiled.metrics[index];
    all.push_back(
        {.definition = metric.definition, .unavailable = compiled.why_unavailable(metric)});
    for (const std::size_t input : metric.inputs)
      all.back().events.push_back(compiled.inputs[input].name.spelled());
    const auto is_input = [&](const events::Member& member) {
      return std::ranges::any_of(bound, [&](const EventBinding& binding) {
        return std::ranges::any_of(
            metric.inputs, [&](auto input) { return binding.events[input] == member.event; });
      });
    };
    for (std::size_t group = 0; group < plan.groups.size(); ++group) {
      if (std::ranges::any_of(plan.groups[group].members, is_input))
        all.back().groups.push_back(group);
    }
  }
  return all;
}

}  // namespace perftally::metrics
