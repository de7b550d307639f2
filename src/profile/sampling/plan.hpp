// Decides which events to open for a request, and how. Pure: nothing here opens an event.
#pragma once

#include <linux/perf_event.h>

#include <string>
#include <vector>

#include "events/event.hpp"
#include "profile/sampling/probes.hpp"
#include "profile/sampling/request.hpp"

namespace perftally::sampling {

enum class Role {
  samples,
  counts,  ///< Beside a member of its group that samples.
  tracks,  ///< A dummy, for the records of mappings and threads.
};

/// Values of precise_ip.
struct Precision {
  int level = 0;      ///< To ask for. It steps down as the kernel refuses.
  int required = 0;   ///< Below this the event would count nothing.
  int wanted = 0;     ///< Getting less deserves a note.
  int supported = 0;  ///< By the hardware. Arm and software PMUs take any level, and ignore it.
};

/// One event on one PMU.
struct PlannedEvent {
  std::string name;
  events::Encoding encoding;
  events::Modifiers modifiers;
  std::size_t leader = 0;  ///< An index into Plan::events. A group's members are adjacent.
  os::CpuList cpus;        ///< Where it is opened; -1 is wherever its thread runs.
  Role role = Role::samples;
  bool reads_group = false;
  bool excludes_guests = false;  ///< Set when it opens, since some hosts insist.
  std::uint64_t period = 0;      ///< 0: it samples at the plan's frequency.
  Precision precision;
  std::string canonical;
};

struct SamplingPlan {
  SamplingRequest request;
  SamplingTarget target;
  KernelFeatures features;
  events::Vendor vendor = events::Vendor::other;
  /// The bits of config2 that have the kernel filter IBS samples by mode. 0 where it cannot.
  std::uint64_t ibs_filter = 0;
  /// Its bit, on arm64. A leaf function makes no frame there, and only this names its caller.
  std::uint64_t link_register = 0;
  /// On x86-64 a leaf function makes no frame either, and the top of the stack names its caller.
  bool return_address_on_stack = false;
  /// The kernel's limit on the frames of a call chain, which tells readers what was cut. 0:
  /// unknown.
  std::uint16_t max_stack = 0;
  std::uint64_t frequency = 0;
  clockid_t clock = perf_clock;  ///< Events that share a ring must share their clock too.
  std::vector<PlannedEvent> events;
  std::size_t tracker = 0;  ///< The event that brings the records of mappings and threads.
  std::vector<std::string> notes;

  [[nodiscard]] bool uses_ibs(const PlannedEvent& event) const;
  [[nodiscard]] bool uses_pebs(const PlannedEvent& event) const {
    return !uses_ibs(event) && event.precision.level > 0 && event.precision.supported > 0;
  }
  /// "PEBS", "IBS", or "" for an event that samples by interrupt.
  [[nodiscard]] std::string_view mechanism(const PlannedEvent& event) const;
};

/// The note for an event that samples by interrupt, though precision was wanted.
std::string not_precise(const PlannedEvent& event, std::string_view why);

/// `no_pmu` is why the machine's PMU is to be taken as absent; empty if it is not.
Result<SamplingPlan> make_plan(const SamplingRequest& request, const SamplingTarget& target,
                               const events::Machine& machine, const KernelFeatures& features,
                               std::string_view no_pmu = {});

/// At the event's present precision.
perf_event_attr attributes_of(const SamplingPlan& plan, std::size_t index);

}  // namespace perftally::sampling
