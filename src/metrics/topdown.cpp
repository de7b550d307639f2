// The built-in top-down metrics, from data/topdown.inc.
#include <algorithm>

#include "base/text.hpp"
#include "events/machine/cpu_tables.hpp"
#include "events/perf_metrics.hpp"
#include "metrics/library.hpp"

namespace perftally::metrics {
namespace {

struct TopdownRow {
  std::string_view cores;
  std::string_view name;
  int level = 0;
  std::string_view parent;
  std::string_view formula;
  std::string_view threshold;
};

struct Meaning {
  std::string_view names;
  std::string_view text;
};

/// The cores that have PERF_METRICS, and those whose register also has level 2.
constexpr std::string_view p_cores = events::cores_with_perf_metrics;
constexpr std::string_view level_2_cores = p_cores.substr(p_cores.find(' ') + 1);
constexpr std::string_view neoverse_cores =
    "neoverse-n2 neoverse-n3 neoverse-v1 neoverse-v2 neoverse-v3";

constexpr TopdownRow rows[] = {
#include "data/topdown.inc"
};

constexpr Meaning meanings[] = {
#include "data/topdown_meanings.inc"
};

Definition definition_of(const TopdownRow& row) {
  Definition definition{.name = std::string{row.name},
                        .formula = std::string{row.formula},
                        .threshold = std::string{row.threshold},
                        .level = row.level,
                        .parent = std::string{row.parent}};
  if (row.level == 0) return definition;
  definition.percent = true;
  definition.scale = 100;
  definition.unit = "%";
  if (const std::size_t rank = topdown_rank(row.name); rank < std::size(meanings))
    definition.description = meanings[rank].text;
  return definition;
}

}  // namespace

std::vector<Definition> topdown_definitions(std::string_view microarchitecture) {
  std::vector<Definition> all;
  for (const TopdownRow& row : rows) {
    if (events::lists_word(row.cores, microarchitecture)) all.push_back(definition_of(row));
  }
  return all;
}

std::optional<Definition> any_topdown_definition(std::string_view name) {
  for (const TopdownRow& row : rows) {
    if (row.level > 0 && equal_ignoring_case(row.name, name)) return definition_of(row);
  }
  return std::nullopt;
}

std::size_t topdown_rank(std::string_view name) {
  const auto* meaning = std::ranges::find_if(
      meanings, [&](const Meaning& one) { return events::lists_word(one.names, name); });
  return static_cast<std::size_t>(meaning - meanings);
}

bool is_correction(std::string_view key) {
  return key == "int_misc.uop_dropping" || key == "int_misc.clears_count";
}

}  // namespace perftally::metrics
