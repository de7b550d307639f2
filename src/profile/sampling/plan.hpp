// Decides which events to open for a sampling request, and with which attributes. Planning opens
// nothing, so it can be tested without a PMU.
#pragma once

#include <linux/perf_event.h>

#include <string>
#include <vector>

#include "events/event.hpp"
#include "profile/sampling/probes.hpp"
#include "profile/sampling/request.hpp"

namespace perftally::sampling {

enum class EventRole {
  samples,
  counts,  ///< Takes no samples. Its count is read when another member of its group samples.
  tracks,  ///< A dummy event that only delivers the records of mappings and threads.
};

/// Values of precise_ip.
struct Precision {
  int level = 0;      ///< The level to ask for. It is lowered each time the kernel refuses.
  int required = 0;   ///< Below this level the event would count nothing.
  int wanted = 0;     ///< If the final level is lower than this, the user gets a note.
  int supported = 0;  ///< The PMU's highest level. Arm and software PMUs accept and ignore any.
};

/// One event on one PMU.
struct PlannedEvent {
  std::string name;
  events::Encoding encoding;
  events::Modifiers modifiers;
  std::size_t leader = 0;  ///< An index into the plan's events. A group's members are adjacent.
  os::CpuList cpus;        ///< The CPUs to open it on. -1 means wherever its thread runs.
  EventRole role = EventRole::samples;
  bool reads_group = false;      ///< Its samples carry the counts of the whole group.
  bool excludes_guests = false;  ///< Set on opening, if the kernel requires exclude_guest.
  std::uint64_t period = 0;      ///< 0 means sampling at the plan's frequency.
  Precision precision;
  std::string canonical;  ///< The name without modifiers, such as "sched:sched_switch".
};

struct SamplingPlan {
  SamplingRequest request;
  SamplingTarget target;
  KernelFeatures features;
  events::Vendor vendor = events::Vendor::other;
  /// The config2 bits that make the kernel filter IBS samples by mode. 0 if it cannot.
  std::uint64_t ibs_filter = 0;
  /// On arm64, the link register's mask bit. Only that register gives a leaf function's caller.
  std::uint64_t link_register = 0;
  /// On x86-64, a leaf function's caller is found at the top of the stack.
  bool return_address_on_stack = false;
  /// The kernel's limit on call-chain frames, or 0 if unknown. Readers use it to detect cut stacks.
  std::uint16_t max_stack = 0;
  std::uint64_t frequency = 0;
  clockid_t clock = perf_clock;  ///< Events that share a ring must share their clock too.
  std::vector<PlannedEvent> events;
  std::size_t tracker = 0;  ///< The index of the event that delivers mapping and thread records.
  std::vector<std::string> notes;

  [[nodiscard]] bool uses_ibs(const PlannedEvent& event) const;
  [[nodiscard]] bool uses_pebs(const PlannedEvent& event) const {
    return !uses_ibs(event) && event.precision.level > 0 && event.precision.supported > 0;
  }
  /// "PEBS", "IBS", or "" for an event that samples by interrupt.
  [[nodiscard]] std::string_view mechanism(const PlannedEvent& event) const;
};

/// The note for an event that should have been precise, but samples by interrupt.
std::string not_precise(const PlannedEvent& event, std::string_view why);

/// A non-empty `no_pmu` means to plan as if the machine had no PMU, and gives the reason.
Result<SamplingPlan> make_plan(const SamplingRequest& request, const SamplingTarget& target,
                               const events::Machine& machine, const KernelFeatures& features,
                               std::string_view no_pmu = {});

/// The attributes of `plan.events[index]`, at its current precision level.
perf_event_attr attributes_of(const SamplingPlan& plan, std::size_t index);

}  // namespace perftally::sampling
