// Converts the metrics of --event-dir to Definitions.
#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "base/text.hpp"
#include "events/tables/table_entry.hpp"
#include "metrics/library.hpp"

namespace perftally::metrics {
namespace {

using events::field_of;
using events::TableEntry;

/// Intel's constants in perf's language.
constexpr std::pair<std::string_view, std::string_view> intel_constants[] = {
    {"HYPERTHREADING_ON", "#smt_on"},
    {"THREADS_PER_CORE", "(1 + #smt_on)"},
    {"SOCKET_COUNT", "#num_packages"},
    {"CORES_PER_SOCKET", "(#num_cores / #num_packages)"},
    {"CHAS_PER_SOCKET", "source_count(UNC_CHA_CLOCKTICKS)"},
    {"DURATIONTIMEINSECONDS", "duration_time"},
    {"DURATIONTIMEINMILLISECONDS", "(1000 * duration_time)"},
    {"system.sockets[0].cpus.count * system.socket_count", "#num_cpus_online"},
};

bool is_in_word(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
         c == '.';
}

std::string escaped(std::string_view name) {
  std::string text;
  for (const char c : name) {
    if (!is_in_word(c)) text += '\\';
    text += c;
  }
  return text;
}

/// `formula` with each word replaced by `meaning(word)`.
std::string translated(std::string_view formula,
                       const std::function<std::string(const std::string&)>& meaning) {
  std::string text;
  while (!formula.empty()) {
    const auto length = std::ranges::find_if_not(formula, is_in_word) - formula.begin();
    const std::string word{formula.substr(0, static_cast<std::size_t>(length))};
    // Intel writes >= as "> =".
    if (word.empty() && !formula.starts_with(" =")) text += formula.front();
    if (!word.empty()) text += meaning(word);
    formula.remove_prefix(std::max<std::size_t>(word.size(), 1));
  }
  return text;
}

std::string intel_term(const TableEntry& entry, const std::string& word) {
  if (const auto event = field_of(entry, "Events." + word); !event.empty()) return escaped(event);
  const std::string_view constant = field_of(entry, "Constants." + word);
  for (const auto& [intel, perf] : intel_constants) {
    if (intel == (constant.empty() ? word : constant)) return std::string{perf};
  }
  if (constant.empty()) return word;
  return parse_double(constant) ? std::string{constant} : '#' + escaped(constant);
}

/// The name that perf gives to Intel's metric.
std::string intel_name(const TableEntry& entry, std::string_view field) {
  const std::string name = lowercase(field_of(entry, field));
  return field_of(entry, "Category") == "TMA" && !name.empty() ? "tma_" + name : name;
}

Definition common_fields(const TableEntry& entry) {
  Definition definition{.description = std::string{field_of(entry, "BriefDescription")},
                        .constraint = std::string{field_of(entry, "MetricConstraint")}};
  for (const std::string_view group : split(field_of(entry, "MetricGroup"), ';')) {
    if (!trim(group).empty()) definition.groups.emplace_back(trim(group));
  }
  return definition;
}

void set_unit(Definition& definition, std::string_view unit) {
  definition.percent = unit.starts_with('%') || unit.starts_with("percent");
  definition.unit = definition.percent ? "%" : unit;
}

/// Intel's thresholds refer to metrics by LegacyName. `names` maps those to our names.
Definition from_intel(const TableEntry& entry,
                      const std::map<std::string_view, std::string>& names) {
  Definition definition = common_fields(entry);
  definition.name = intel_name(entry, "MetricName");
  definition.parent = intel_name(entry, "ParentCategory");
  definition.formula =
      translated(field_of(entry, "Formula"), std::bind_front(intel_term, std::cref(entry)));
  definition.threshold = translated(field_of(entry, "Threshold"), [&](const std::string& word) {
    const auto name = names.find(field_of(entry, "Threshold." + word));
    return name != names.end() ? escaped(name->second) : word;
  });
  set_unit(definition, field_of(entry, "UnitOfMeasure"));
  // Intel gives a level even to metrics outside the top-down tree.
  const bool is_root = definition.percent && std::ranges::count(definition.groups, "TmaL1") > 0;
  const std::uint64_t level = parse_unsigned(field_of(entry, "Level")).value_or(0);
  if ((is_root || !definition.parent.empty()) && level < 10)
    definition.level = static_cast<int>(level);
  return definition;
}

/// perf encodes the tree in MetricGroup: the level as "TopdownL2" or "PipelineL2", and the parent
/// as "PARENT_group".
Definition from_perf(const TableEntry& entry, const std::set<std::string_view>& names) {
  Definition definition = common_fields(entry);
  definition.name = field_of(entry, "MetricName");
  definition.formula = field_of(entry, "MetricExpr");
  definition.threshold = field_of(entry, "MetricThreshold");
  const auto [scale, unit] = events::scale_unit_of(entry);
  definition.scale = scale;
  set_unit(definition, unit);
  for (const std::string_view group : definition.groups) {
    const std::string_view stem = group.substr(0, group.size() - 1);
    if ((stem == "TopdownL" || stem == "PipelineL") && group.back() > '0' && group.back() <= '9')
      definition.level = group.back() - '0';
    const std::string_view parent = group.substr(0, group.rfind('_'));
    if (group.ends_with("_group") && names.contains(parent)) definition.parent = parent;
  }
  if (definition.level < 2) definition.parent.clear();
  return definition;
}

}  // namespace

std::vector<Definition> table_definitions(std::span<const events::MetricEntry> entries) {
  std::set<std::string_view> names;
  std::map<std::string_view, std::string> by_legacy_name;
  for (const auto& [entry, pmu] : entries) {
    names.insert(field_of(entry, "MetricName"));
    if (const std::string_view legacy = field_of(entry, "LegacyName"); !legacy.empty())
      by_legacy_name[legacy] = intel_name(entry, "MetricName");
  }
  std::vector<Definition> all;
  for (const auto& [entry, pmu] : entries) {
    all.push_back(entry.contains("MetricExpr") ? from_perf(entry, names)
                                               : from_intel(entry, by_legacy_name));
    all.back().pmu = pmu;
  }
  return all;
}

}  // namespace perftally::metrics
