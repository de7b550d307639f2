// Says what to sample (SamplingRequest) and whom (SamplingTarget), and parses the flags for that.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "engines/perf_event/target.hpp"

namespace perftally::sampling {

constexpr std::uint64_t highest_frequency = UINT64_MAX;
/// The kernel's own clock for samples, which has no clockid.
constexpr clockid_t perf_clock = -1;

struct CallGraph {
  enum Method { none, frame_pointers, dwarf, lbr };

  Method method = none;
  std::uint32_t stack_bytes = 8192;  ///< The size of the stack copy, with `dwarf`.
};

struct SamplingRequest {
  std::string events;  ///< Empty means cycles.
  std::string event_dir;
  std::uint64_t period = 0;
  std::uint64_t frequency = 0;  ///< If this and `period` are both 0, each event uses its default.
  /// Whether events without the modifier `p` get the best precision available.
  bool precise = true;
  CallGraph call_graph;
  std::uint64_t user_registers = 0;
  std::uint64_t interrupt_registers = 0;
  bool address = false;  ///< Record data addresses and data sources.
  bool latency = false;
  bool cpu = false;
  std::uint64_t branches = 0;      ///< PERF_SAMPLE_BRANCH_* bits.
  std::size_t ring_pages = 0;      ///< 0 chooses a size that suits the samples.
  std::optional<clockid_t> clock;  ///< Empty: CLOCK_MONOTONIC, unless that rules out large PEBS.
};

struct SamplingTarget {
  std::vector<pid_t> threads;
  std::vector<pid_t> processes;  ///< All the threads that these processes have now.
  pid_t excluded = 0;            ///< A thread of `processes` that must not be sampled.
  os::CpuList cpus;              ///< If not empty, sample everything that runs on these CPUs.
  perf_event::Inherit inherit = perf_event::Inherit::nothing;
  bool awaits_exec = false;        ///< The target is a child that has not called exec yet.
  bool samples_from_exec = false;  ///< Sampling starts by itself at that exec.
  /// Record mappings and threads even while sampling is off.
  bool followed_throughout = false;
};

/// Accepts "fp", "dwarf", "dwarf,BYTES" or "lbr".
Result<CallGraph> parse_call_graph(std::string_view text);
/// Accepts comma-separated names, or "all". `arch` is from uname; empty means this machine.
Result<std::uint64_t> parse_registers(std::string_view text, std::string_view arch = {});
/// Accepts perf's names, such as "any_call,u".
Result<std::uint64_t> parse_branch_filter(std::string_view text);
/// Accepts a number of pages, or a size such as "8M".
Result<std::size_t> parse_ring_pages(std::string_view text);
/// Accepts perf's names, such as "mono" or "CLOCK_MONOTONIC_RAW"; a clock's number; or "perf".
Result<clockid_t> parse_clock(std::string_view text);

}  // namespace perftally::sampling
