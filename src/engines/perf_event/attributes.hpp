// Builds perf_event_attr, calls perf_event_open, and decodes what read(2) returns.
//
// This folder is not an engine. It wraps the perf_event_open system call for the perf and bpf
// engines and the profiler, and includes none of their headers.
#pragma once

#include <linux/perf_event.h>

#include <span>

#include "engines/perf_event/target.hpp"
#include "engines/usage.hpp"
#include "events/event.hpp"
#include "os/kernel.hpp"

namespace perftally::perf_event {

/// A group leader starts disabled, so that the whole group can be enabled at once.
perf_event_attr attributes_for(const events::Encoding& encoding, const events::Modifiers& modifiers,
                               const CounterTarget& target, bool leads);

/// Calls perf_event_open, for `cgroup` if given. Returns a descriptor or minus errno. While a VM
/// has a mediated (passed-through) PMU, the host refuses events that would count guests, so this
/// retries with `exclude_guest` set in `attributes`.
int open_event(os::Kernel& kernel, perf_event_attr& attributes, pid_t thread, int cpu, int leader,
               std::optional<int> cgroup = {});

/// An event that counts nothing. It is opened for its records, or to test permissions.
perf_event_attr dummy_event();

/// The layout of read(2)'s result: its size in 64-bit words, and the index of one counter's value.
struct ReadFormat {
  static constexpr std::size_t enabled_at = 1;
  static constexpr std::size_t running_at = 2;
  std::size_t value_at = 0;
  std::size_t words = 3;

  static ReadFormat in_group(std::size_t position, std::size_t size) {
    return {.value_at = 3 + position, .words = 3 + size};
  }

  [[nodiscard]] bool reads_group() const { return value_at > 0; }
  /// False for a group member whose value is part of the leader's read.
  [[nodiscard]] bool comes_first() const { return value_at <= 3; }
  /// `returned` is the result of read(2): a size, or minus errno.
  [[nodiscard]] Reading decode(long returned, const std::uint64_t* buffer) const;
};

}  // namespace perftally::perf_event
