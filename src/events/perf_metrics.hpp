// Intel's PERF_METRICS register, which holds the first two levels of the top-down analysis. Each of
// its eight one-byte fields is a share of the pipeline slots, and Linux offers each as an event.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "events/event.hpp"

namespace perftally::events {

/// The microarchitectures that have the register. All but the first also have the level 2 fields.
constexpr std::string_view cores_with_perf_metrics =
    "icelake goldencove redwoodcove lioncove cougarcove coyotecove";

/// The event name of each field. The first four fields are level 1, and add up to all slots. Field
/// i + 4 is a level 2 share that is included in field i.
constexpr std::array<std::string_view, 8> perf_metrics_events{
    "topdown-retiring",  "topdown-bad-spec",      "topdown-fe-bound",  "topdown-be-bound",
    "topdown-heavy-ops", "topdown-br-mispredict", "topdown-fetch-lat", "topdown-mem-bound"};
constexpr unsigned topdown_level_1_nodes = 4;

constexpr std::uint64_t perf_metrics_config(std::uint64_t byte) { return 0x8000 | byte << 8; }
/// The number of the PERF_METRICS field that an Intel core encoding reads, if it reads one.
std::optional<unsigned> perf_metrics_field(const Encoding& encoding);
/// Like perf_metrics_field(), but always empty on Arm, where the same codes mean other events.
inline std::optional<unsigned> host_perf_metrics_field([[maybe_unused]] const Encoding& encoding) {
#ifdef __x86_64__
  return perf_metrics_field(encoding);
#else
  return std::nullopt;
#endif
}

/// How often the fields must be read. Linux rounds them at each context switch, and the rounding
/// error grows until the next read.
constexpr std::uint64_t perf_metrics_read_period_ns = 10'000'000;

/// The counts of one group's slots event and PERF_METRICS events.
struct PerfMetricsCounts {
  std::optional<std::uint64_t> slots;
  std::array<std::optional<std::uint64_t>, perf_metrics_events.size()> shares;
  bool scaled = false;  ///< Some counts are multiplexing estimates, so more error is allowed.

  /// Explains why the counts are inconsistent with each other. Empty if they are consistent.
  [[nodiscard]] std::string contradiction() const;
};

}  // namespace perftally::events
