// Constants of the perf.data format that <linux/perf_event.h> lacks, at least in older versions.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>

namespace perftally::perfdata {

inline constexpr std::uint64_t file_header_size = 104;

inline constexpr std::uint64_t format_lost = 1U << 4;
inline constexpr std::uint64_t branch_hardware_index = 1U << 17;
inline constexpr std::uint64_t branch_counters = 1U << 19;
/// Ends a call chain whose user part comes in a later record. A cookie follows it.
inline constexpr std::uint64_t context_user_deferred = -std::uint64_t{640};

inline constexpr std::uint16_t misc_build_id_has_size = 1U << 15;
inline constexpr std::uint16_t misc_dropped_by_filter = 1U << 15;

constexpr bool is_kernel_mode(std::uint16_t misc) {
  return (misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

constexpr bool is_guest_mode(std::uint16_t misc) {
  const unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
  return mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
}

struct FileSection {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

/// The types of records that the recording tool writes, as opposed to the kernel.
namespace tool_record {
inline constexpr std::uint32_t first = 64;
inline constexpr std::uint32_t attributes = 64;
inline constexpr std::uint32_t tracing_data = 66;
inline constexpr std::uint32_t build_id = 67;
inline constexpr std::uint32_t finished_round = 68;
inline constexpr std::uint32_t auxtrace = 71;
inline constexpr std::uint32_t event_update = 78;
inline constexpr std::uint32_t feature = 80;
inline constexpr std::uint32_t compressed = 81;
inline constexpr std::uint32_t finished_init = 82;
inline constexpr std::uint32_t compressed2 = 83;
inline constexpr std::uint32_t first_of_simpleperf = 32768;
inline constexpr std::uint32_t simpleperf_event_ids = 32774;
}  // namespace tool_record

/// The optional sections that we read or write, by their bit numbers in the file's header.
enum class Feature : std::uint64_t {
  tracing_data = 1,
  build_ids = 2,
  host = 3,
  kernel = 4,
  version = 5,
  arch = 6,
  cpu_counts = 7,
  cpu = 8,
  cpuid = 9,
  command_line = 11,
  event_names = 12,
  branch_stack = 15,
  pmu_types = 16,
  groups = 17,
  directory = 24,
  compression = 27,
  simpleperf_facts = 129,
};

}  // namespace perftally::perfdata
