// Some metrics of one CPU, ready to evaluate: constants are folded and names are looked up.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "events/perf_metrics.hpp"
#include "metrics/constants.hpp"
#include "metrics/event_name.hpp"
#include "metrics/library.hpp"

namespace perftally::metrics {

/// An event that a formula uses.
struct Need {
  EventName name;
  std::vector<events::Encoding> encodings;  ///< Empty if the machine does not know it.
  /// No other type of core has it, so a count that names no PMU is this one's.
  bool unambiguous = true;
  bool has_modes = true;  ///< It is a core's event, which counts in some modes and not in others.
  std::string obstacle;   ///< Why the machine cannot count it.
  bool substituted = false;  ///< Its encodings are those of another event, which stands in for it.
  bool only_checks = false;  ///< No formula uses it. If it was counted, it is held against others.

  [[nodiscard]] bool follows_modes() const { return has_modes && name.filter().empty(); }
};

/// The needs for Intel's slots and for the shares that must add up to them.
struct ShareNeeds {
  std::size_t slots = 0;
  std::array<std::optional<std::size_t>, events::perf_metrics_events.size()> shares;
};

/// Where an input's value comes from.
struct Operand {
  enum class Kind : std::uint8_t { need, step, elapsed, unknown };
  Kind kind = Kind::unknown;
  std::size_t index = 0;
};

struct Expression {
  Formula formula;
  std::vector<Operand> operands;  ///< For each of the formula's inputs.
};

struct Step {
  SharedDefinition definition;
  Expression value;
  std::optional<Expression> threshold;
  std::set<std::size_t> needs;  ///< Its own, and those of the steps that it uses.
  std::string obstacle;         ///< Why no counts could give it a value.
  bool avoids_groups = false;   ///< Its table says that its events do not fit into one.
  bool with_siblings = false;   ///< All with its parent in the top-down tree are shown.
};

struct Program {
  std::vector<Need> needs;
  std::vector<Step> steps;         ///< Each after those that its value uses.
  std::vector<std::size_t> shown;  ///< The steps that were asked for, in the order of the tree.
  std::vector<ShareNeeds> share_needs;

  /// Whether a step's value depends on the modes that its inputs are counted in.
  [[nodiscard]] bool follows_modes(const Step& step) const;
  /// Why a step cannot be counted on the machine. Empty if nothing is known against it.
  [[nodiscard]] std::string obstacle_to(const Step& step) const;
};

/// The longest chain of metrics that use one another.
constexpr std::size_t max_reference_depth = 64;

/// Fails on a formula that cannot be read or that uses itself. One without a formula stands in for
/// a metric that this CPU lacks.
Result<Program> compile(std::span<const SharedDefinition> shown, const MetricLibrary& library,
                        const FormulaContext& formula_context);

/// For each need, the index of its event.
using BoundEvents = std::span<const std::optional<std::size_t>>;

/// The modifiers that narrow what an event counts: its modes, and guest, host and not idle.
std::string filter_of(const events::Event& event);

/// First comes the set of modes in which most inputs are found, then each that has others.
std::vector<Inputs> bind_events(const Program& program, std::span<const events::Event> events);
/// Whether some metric that depends on the modes has all its inputs.
bool suffice_for_a_metric(const Program& program, const Inputs& inputs);
std::vector<events::GroupingHint> wishes_of(const Program& program, BoundEvents events);

struct Readings {
  BoundEvents events;
  std::span<const Count> counts;
  std::optional<std::uint64_t> elapsed_ns;
  bool only_by_modes = false;  ///< Leave out the steps that are the same in any modes.
};

/// Appends a metric for each step that is shown.
void run_program(const Program& program, const Readings& readings, std::vector<Metric>& metrics);

}  // namespace perftally::metrics
