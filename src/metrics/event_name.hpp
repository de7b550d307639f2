// An event's name taken apart, so that the ways of perf, Intel and libpfm to write it compare
// equal.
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
  /// The name and the terms, the same in every spelling. For a generic event, its usual name.
  std::string key;

  /// Makes something of any text. It need not be an event that this machine knows.
  static EventName parse(std::string_view text);

  /// For Catalog::resolve.
  [[nodiscard]] std::string spelled() const;
  /// Its modes, and then G, H and I. Where it names none of a kind, those of `otherwise`.
  [[nodiscard]] std::string filter(std::string_view otherwise = {}) const;
  /// Whether `pmu` is a core PMU's name.
  [[nodiscard]] bool names_core_pmu() const;
  /// Whether it is that of one type of core in Intel's hybrid CPUs.
  [[nodiscard]] bool names_core_type() const { return pmu.starts_with("cpu_"); }
};

}  // namespace perftally::metrics
