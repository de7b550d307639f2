// Parses libpfc's event strings: [*]event.umask[>=N|<N][:modes]
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "kmod/pmu/layout.h"

namespace perftally::libpfc {

/// libpfm's name for Haswell, the CPU whose events the original libpfc knew.
constexpr const char* haswell_pmu = "hsw";

/// The bits of an event-select value that say which event and unit mask it is.
constexpr std::uint64_t event_bits = 0xf'0000'00ff;
constexpr std::uint64_t identity_bits = event_bits | 0xff00;

struct ParsedEvent {
  std::uint64_t select = 0;
  std::string name;  ///< "event.umask" as it was written, in lower case.
  /// The CPU in whose table the name was found.
  std::string libpfm_pmu;
  std::string microarchitecture;
  /// libpfc's rules dropped part of the string, so `select` is not what its author meant.
  bool is_misread = false;
};

/// Looks the name up among the events of `core`, and then among Haswell's.
Result<ParsedEvent> parse_event_string(std::string_view text, const pmu_layout& core);

/// Fails unless the encoding is known to mean the same on `core` as on the CPU whose table had it.
Result<void> check_meaning(const ParsedEvent& event, const pmu_layout& core);

/// A line for each name that parses on `core`.
std::string list_event_strings(const pmu_layout& core);

}  // namespace perftally::libpfc
