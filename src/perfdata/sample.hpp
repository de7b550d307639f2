// Decodes a PERF_RECORD_SAMPLE. A Sample's spans point into the record, and are valid while it is.
#pragma once

#include <linux/perf_event.h>

#include <bit>
#include <cstdint>
#include <optional>
#include <span>

#include "base/result.hpp"

namespace perftally::perfdata {

struct Registers {
  std::uint64_t abi = PERF_SAMPLE_REGS_ABI_NONE;
  std::uint64_t mask = 0;  ///< A bit for each register number that has a value.
  std::span<const std::uint64_t> values;

  [[nodiscard]] std::optional<std::uint64_t> at(unsigned number) const {
    if (number >= 64 || (mask >> number & 1) == 0) return {};
    return values[static_cast<std::size_t>(std::popcount(mask & ((1ULL << number) - 1)))];
  }
};

struct Branch {
  std::uint64_t from = 0;
  std::uint64_t to = 0;
  std::uint64_t flags = 0;  ///< The bit fields of perf_branch_entry.

  [[nodiscard]] bool has_prediction() const { return (flags & 3) != 0; }
  [[nodiscard]] bool mispredicted() const { return (flags & 1) != 0; }
  /// Cycles since the previous branch; 0 if the CPU does not count them.
  [[nodiscard]] std::uint64_t cycles() const { return flags >> 4 & 0xffff; }
};

/// The running totals of a sample's event, or of its whole group.
struct GroupCounts {
  struct Member {
    std::uint64_t value = 0;
    std::uint64_t id = 0;  ///< 0 unless the event reads with PERF_FORMAT_ID.
  };

  std::optional<std::uint64_t> enabled_ns;
  std::optional<std::uint64_t> running_ns;
  std::size_t size = 0;
  std::span<const std::uint64_t> words;
  std::size_t stride = 1;  ///< The number of words for each member.
  std::size_t id_at = 0;   ///< The id's index within a member's words; 0 if there is no id.

  [[nodiscard]] Member operator[](std::size_t index) const {
    return {words[index * stride], id_at == 0 ? 0 : words[index * stride + id_at]};
  }
};

struct Sample {
  std::size_t event = 0;     ///< An index into Recording::events.
  std::uint64_t fields = 0;  ///< The PERF_SAMPLE_* bits of the fields that were recorded.
  std::uint16_t misc = 0;
  bool precise_event = false;  ///< The event has precise_ip set.

  std::uint64_t ip = 0;
  std::int32_t pid = -1;
  std::int32_t tid = -1;
  std::uint64_t time_ns = 0;
  std::uint32_t cpu = 0;
  std::uint64_t period = 1;  ///< If the sample stores no period, the event's fixed period.
  std::uint64_t address = 0;
  std::uint64_t latency = 0;      ///< The weight, or the first part of a weight struct.
  std::uint64_t data_source = 0;  ///< A perf_mem_data_src.
  GroupCounts counts;
  std::span<const std::uint64_t> call_chain;  ///< Includes the kernel's PERF_CONTEXT_* markers.
  std::span<const Branch> branches;           ///< The most recent branch comes first.
  std::span<const std::byte> raw;
  Registers user_at_interrupt;            ///< REGS_USER, captured at the same time as `user_stack`.
  Registers at_sample;                    ///< REGS_INTR.
  std::span<const std::byte> user_stack;  ///< Only as much as the kernel filled in.

  [[nodiscard]] bool has(std::uint64_t field) const { return (fields & field) != 0; }
  [[nodiscard]] unsigned mode() const { return misc & PERF_RECORD_MISC_CPUMODE_MASK; }
  [[nodiscard]] bool exact_ip() const { return (misc & PERF_RECORD_MISC_EXACT_IP) != 0; }

  /// The user-mode registers that belong to this sample. Linux takes REGS_USER from the interrupt,
  /// which may come a whole PEBS batch later; only REGS_INTR come from the PEBS record.
  [[nodiscard]] const Registers& user_registers() const {
    const bool captured = precise_event && mode() == PERF_RECORD_MISC_USER && at_sample.mask != 0 &&
                          (user_at_interrupt.mask & ~at_sample.mask) == 0;
    return captured ? at_sample : user_at_interrupt;
  }
};

/// `body` is the record after its header, in this machine's byte order. Sets every field of
/// `sample` except `event`.
Result<void> decode_sample(const perf_event_attr& attributes, std::uint16_t misc,
                           std::span<const std::uint64_t> body, Sample& sample);
/// Like decode_sample(), for a big-endian `body`, which is byte-swapped in place.
Result<void> decode_big_endian_sample(const perf_event_attr& attributes, std::uint16_t misc,
                                      std::span<std::uint64_t> body, Sample& sample);

}  // namespace perftally::perfdata
