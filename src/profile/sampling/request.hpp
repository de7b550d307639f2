// What is to be sampled, and whose work.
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
  std::uint32_t stack_bytes = 8192;  ///< For dwarf.
};

struct SamplingRequest {
  std::string events;  ///< Empty: cycles.
  std::string event_dir;
  std::uint64_t period = 0;
  std::uint64_t frequency = 0;  ///< With neither, the events' kinds decide.
  bool precise = true;          ///< Whether an event without `p` gets the best on offer.
  CallGraph call_graph;
  std::uint64_t user_registers = 0;
  std::uint64_t interrupt_registers = 0;
  bool address = false;  ///< And the data's source.
  bool latency = false;
  bool cpu = false;
  std::uint64_t branches = 0;      ///< PERF_SAMPLE_BRANCH_* bits.
  std::size_t ring_pages = 0;      ///< 0: as suits the size of a sample.
  std::optional<clockid_t> clock;  ///< Empty: CLOCK_MONOTONIC, unless that rules out large PEBS.
};

struct SamplingTarget {
  std::vector<pid_t> threads;
  std::vector<pid_t> processes;  ///< Each stands for all the threads that it has now,
  pid_t excluded = 0;            ///< but for this one.
  os::CpuList cpus;              ///< Not empty: all that runs on these.
  perf_event::Inherit inherit = perf_event::Inherit::nothing;
  bool awaits_exec = false;
  bool samples_from_exec = false;
  /// Mappings and threads are to be followed even while sampling is off.
  bool followed_throughout = false;
};

/// "fp", "dwarf", "dwarf,BYTES" or "lbr".
Result<CallGraph> parse_call_graph(std::string_view text);
/// Names with commas between them, or "all". `arch` is as uname gives it; empty is this machine's.
Result<std::uint64_t> parse_registers(std::string_view text, std::string_view arch = {});
/// perf's names, such as "any_call,u".
Result<std::uint64_t> parse_branch_filter(std::string_view text);
/// A number of pages, or a size such as "8M".
Result<std::size_t> parse_ring_pages(std::string_view text);
/// perf's names, such as "mono" or "CLOCK_MONOTONIC_RAW"; a clock's number; or "perf".
Result<clockid_t> parse_clock(std::string_view text);

}  // namespace perftally::sampling
