// Builds perf_event_attr, and decodes what read(2) returns for it.
#pragma once

#include <linux/perf_event.h>

#include <span>

#include "engines/perf_event/target.hpp"
#include "engines/usage.hpp"
#include "events/event.hpp"
#include "os/kernel.hpp"

namespace perftally::perf_event {

/// A leader starts disabled, so that its group starts as one.
perf_event_attr attributes_for(const events::Encoding& encoding, const events::Modifiers& modifiers,
                               const CounterTarget& target, bool leads);

/// Opens an event, for a cgroup if `cgroup` is given. While a VM has a mediated PMU, the host
/// refuses events that would count guests too. This then sets `exclude_guest` and tries again.
int open_event(os::Kernel& kernel, perf_event_attr& attributes, pid_t thread, int cpu, int leader,
               std::optional<int> cgroup = {});

/// An event that counts nothing, for the sake of its records.
perf_event_attr dummy_event();

/// Where a counter's value lies in the result of read(2), and how many words that is.
struct ReadFormat {
  std::size_t value_at = 0;
  std::size_t words = 3;

  static ReadFormat in_group(std::size_t position, std::size_t size) {
    return {.value_at = 3 + position, .words = 3 + size};
  }

  [[nodiscard]] bool reads_group() const { return value_at > 0; }
  /// False for the members of a group that come along when its leader is read.
  [[nodiscard]] bool comes_first() const { return value_at <= 3; }
  /// `returned` is what the system call gave: a size, or minus errno.
  [[nodiscard]] Reading decode(long returned, const std::uint64_t* buffer) const;
};

}  // namespace perftally::perf_event
