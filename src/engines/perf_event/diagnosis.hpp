// Turns an error of perf_event_open into a message with its cause and the smallest fix.
#pragma once

#include "base/result.hpp"
#include "events/event.hpp"
#include "events/machine/machine.hpp"
#include "os/kernel.hpp"

namespace perftally::perf_event {

constexpr const char* no_emulated_kernel_mode = "the PMU of `perftally run` has only user mode";

/// A failed call of perf_event_open, and what it asked for.
struct OpenFailure {
  int errno_value = 0;
  events::PmuKind kind = events::PmuKind::software;
  bool counts_kernel = false;
  bool useful_in_user_mode = true;  ///< Whether to suggest :u as a fix.
  bool another_process = false;
  bool whole_cpu = false;
  bool only_guests = false;
  bool any_thread = false;  ///< The event has Intel's AnyThread bit.
};

Error diagnose(const OpenFailure& failure, os::Kernel& kernel, const events::Machine& machine);

/// Why this user may not count both threads of a core.
Error any_thread_denial(const events::Machine& machine);

/// A note that kernel mode is not counted (or sampled), with the cause and the fix.
std::string user_only_note(const events::Machine& machine, std::string_view verb = "counted");

Error out_of_descriptors(std::size_t needed);

}  // namespace perftally::perf_event
