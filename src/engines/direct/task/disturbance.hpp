// Finds out whether a command had its CPU to itself. The direct engine counts whatever runs there.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "launch/child.hpp"
#include "os/processors.hpp"

namespace perftally::direct {

/// Why a count may not be the command's.
enum class Disturbance : std::uint8_t {
  moved,
  slept,
  preempted,
  company,  ///< Another task ran just before the command or just after it.
  unseen,   ///< /proc does not show the command.
  reprogrammed,
  overwritten,
  lapped,
};

std::string note_on(Disturbance disturbance, int cpu);

/// The command's scheduling statistics at one moment. Watching its first thread is enough: on one
/// CPU, no other thread or child can run unless that thread is switched out.
struct SchedulerState {
  bool seen = false;
  bool pinned = false;
  bool asleep = false;
  bool yet_to_start = false;
  std::uint64_t sleeps = 0;
  std::uint64_t preemptions = 0;
  /// How often any task was switched onto the CPU, if the kernel reports that.
  std::optional<std::uint64_t> arrivals;

  /// `child` may have ended, but must not be reaped.
  static SchedulerState of(const tool::Child& child, int cpu, os::Processors& processors);
};

std::optional<Disturbance> disturbance_between(const SchedulerState& before,
                                               const SchedulerState& after);

}  // namespace perftally::direct
