// Intel's top-down shares: the eight bytes of PERF_METRICS, which divide the slots among them.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "events/event.hpp"

namespace perftally::events {

/// The microarchitectures that have the register. All but the first have level 2 in it.
constexpr std::string_view cores_with_perf_metrics =
    "icelake goldencove redwoodcove lioncove cougarcove coyotecove";

/// In the order of the bytes. The first four make up the whole; each later one is a part of the
/// one four places before it.
constexpr std::array<std::string_view, 8> perf_metrics_events{
    "topdown-retiring",  "topdown-bad-spec",      "topdown-fe-bound",  "topdown-be-bound",
    "topdown-heavy-ops", "topdown-br-mispredict", "topdown-fetch-lat", "topdown-mem-bound"};
constexpr unsigned topdown_level_1_nodes = 4;

constexpr std::uint64_t perf_metrics_config(std::uint64_t byte) { return 0x8000 | byte << 8; }
/// Which byte an encoding for an Intel core is, if any.
std::optional<unsigned> perf_metrics_field(const Encoding& encoding);
/// The same for an event that is counted here: only x86 has shares.
inline std::optional<unsigned> host_perf_metrics_field([[maybe_unused]] const Encoding& encoding) {
#ifdef __x86_64__
  return perf_metrics_field(encoding);
#else
  return std::nullopt;
#endif
}

/// How often top-down shares must be read. It holds few context switches, and few phases of a
/// program.
constexpr std::uint64_t perf_metrics_read_period_ns = 10'000'000;

/// What was counted of one group's slots and shares.
struct PerfMetricsCounts {
  std::optional<std::uint64_t> slots;
  std::array<std::optional<std::uint64_t>, perf_metrics_events.size()> shares;
  bool scaled = false;  ///< Some are estimates, perhaps from different groups.

  /// Why these cannot all be right. Empty if they can.
  [[nodiscard]] std::string contradiction() const;
};

}  // namespace perftally::events
