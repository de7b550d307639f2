#include "events/tables/table_keys.hpp"

#include <algorithm>
#include <vector>

#include "base/text.hpp"
#include "events/names/suggest.hpp"

namespace perftally::events {
namespace {

/// Those of intel/perfmon, and of Linux's pmu-events.
constexpr std::string_view decisive_keys[] = {
    "EventName",   "ArchStdEvent",    "Unit",         "EventCode",  "ExtSel",
    "UMask",       "UMaskExt",        "EdgeDetect",   "AnyThread",  "Invert",
    "CounterMask", "Equal",           "MSRValue",     "ConfigCode", "PortMask",
    "FCMask",      "EnAllCores",      "EnAllSlices",  "SliceId",    "ThreadMask",
    "RdWrMask",    "Filter",          "FILTER_VALUE", "ScaleUnit",  "MetricName",
    "MetricExpr",  "MetricThreshold", "Formula"};
constexpr std::string_view read_keys[] = {"BriefDescription",
                                          "PublicDescription",
                                          "Counter",
                                          "CounterHTOff",
                                          "CounterType",
                                          "MetricGroup",
                                          "MetricConstraint",
                                          "Category",
                                          "ParentCategory",
                                          "LegacyName",
                                          "Level",
                                          "UnitOfMeasure",
                                          "Events",
                                          "Constants",
                                          "Threshold",
                                          "Metrics"};
constexpr std::string_view ignored_keys[] = {"AggregationMode",
                                             "BaseFormula",
                                             "CollectPEBSRecord",
                                             "Compat",
                                             "CountDomain",
                                             "CountersNumFixed",
                                             "CountersNumGeneric",
                                             "Data_LA",
                                             "DefaultMetricgroupName",
                                             "DefaultShowEvents",
                                             "Deprecated",
                                             "ELLC",
                                             "Errata",
                                             "EventStatus",
                                             "Experimental",
                                             "Internal",
                                             "L1_Hit_Indication",
                                             "LocateWith",
                                             "MetricgroupNoGroup",
                                             "MSRIndex",
                                             "Offcore",
                                             "Offmodule",
                                             "PDIR_COUNTER",
                                             "PDISTCounter",
                                             "PEBS",
                                             "PEBScounters",
                                             "PerPkg",
                                             "Precise",
                                             "PRECISE_STORE",
                                             "ProgrammingRestriction",
                                             "ResolutionLevels",
                                             "RetirementLatencyMax",
                                             "RetirementLatencyMean",
                                             "RetirementLatencyMin",
                                             "SampleAfterValue",
                                             "Speculative",
                                             "TakenAlone"};

/// What perf's event syntax calls some of the fields.
constexpr std::pair<std::string_view, std::string_view> perf_terms[] = {
    {"event", "EventCode"}, {"config", "ConfigCode"},   {"cmask", "CounterMask"},
    {"inv", "Invert"},      {"edge", "EdgeDetect"},     {"any", "AnyThread"},
    {"umask2", "UMaskExt"}, {"offcorersp", "MSRValue"}, {"scale", "ScaleUnit"}};

std::string folded_key(std::string_view key) {
  std::string folded = lowercase(key);
  std::erase_if(folded, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  return folded;
}

template <class Same>
TableKey find_key(const Same& is_same) {
  using enum TableKey::Role;
  using Keys = std::pair<TableKey::Role, std::span<const std::string_view>>;
  for (const auto& [role, names] :
       {Keys{decisive, decisive_keys}, Keys{read, read_keys}, Keys{ignored, ignored_keys}}) {
    if (const auto name = std::ranges::find_if(names, is_same); name != names.end())
      return {*name, role};
  }
  return {};
}

}  // namespace

TableKey TableKey::find(std::string_view written) {
  // A vendor's table has some 100,000 keys, nearly all spelt as here.
  const TableKey exact = find_key([&](std::string_view name) { return name == written; });
  if (exact.role != Role::unknown) return exact;
  const std::string folded = folded_key(written);
  return find_key([&](std::string_view name) { return folded_key(name) == folded; });
}

std::string guess_table_key(std::string_view written) {
  const std::string folded = folded_key(written);
  for (const auto& [term, key] : perf_terms) {
    if (folded == term) return "did you mean " + std::string{key} + '?';
  }
  std::vector<std::string> near;
  for (const std::string_view name : decisive_keys) {
    // Stricter than `suggest`, which finds "Name" in "EventName".
    if (is_misspelling(folded, folded_key(name), name.size() < 8 ? 1 : 2)) near.emplace_back(name);
  }
  return near.empty() ? "" : "did you mean " + join(near, " or ") + '?';
}

}  // namespace perftally::events
