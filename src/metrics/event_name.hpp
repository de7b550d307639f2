// Normalises event names, so that perf's, Intel's and libpfm's spellings of one event compare
// equal. Metrics use this to match the names in formulas with the names of counts.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "events/names/syntax.hpp"

namespace perftally::metrics {

struct EventName {
  std::string pmu;   ///< In lower case. Empty if none is named.
  std::string name;  ///< As it was written. Empty for a raw encoding.
  std::vector<events::Term> terms;
  std::string modifiers;
  /// The name and terms in a canonical form, for comparing. Aliases become the usual name.
  std::string key;

  /// Never fails, and does not check that the event exists.
  static EventName parse(std::string_view text);

  /// The name in perf's syntax, for Catalog::resolve().
  [[nodiscard]] std::string spelled() const;
  /// The name's modifiers among "ukh" and among "GHI". If the name has no letter from one of those
  /// two sets, that set's letters are taken from `otherwise`.
  [[nodiscard]] std::string filter(std::string_view otherwise = {}) const;
  [[nodiscard]] bool names_core_pmu() const;
  /// Whether `pmu` is the PMU of one type of core in an Intel hybrid CPU.
  [[nodiscard]] bool names_core_type() const { return pmu.starts_with("cpu_"); }
};

}  // namespace perftally::metrics
