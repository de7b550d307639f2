// Turns a refusal of perf_event_open into its cause and the smallest fix.
#pragma once

#include "base/result.hpp"
#include "events/event.hpp"
#include "events/machine/machine.hpp"
#include "os/kernel.hpp"

namespace perftally::perf_event {

constexpr const char* no_emulated_kernel_mode = "the PMU of `perftally run` has only user mode";

struct Refusal {
  int errno_value = 0;
  events::PmuKind kind = events::PmuKind::software;
  bool counts_kernel = false;
  bool useful_in_user_mode = true;  ///< Whether adding :u would be a way out.
  bool another_process = false;
  bool whole_cpu = false;
  bool only_guests = false;
  bool any_thread = false;  ///< It has Intel's AnyThread bit.
};

Error diagnose(const Refusal& refusal, os::Kernel& kernel, const events::Machine& machine);

/// Why this user may not count both threads of a core.
Error any_thread_denial(const events::Machine& machine);

/// Says that kernel mode is not counted or sampled, why, and how to have it.
std::string user_only_note(const events::Machine& machine, std::string_view verb = "counted");

Error out_of_descriptors(std::size_t needed);

}  // namespace perftally::perf_event
