// Event: what an event's name means on one machine, in the terms that perf_event_open needs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "events/machine/machine.hpp"

namespace perftally::events {

/// perf's event modifiers: the letters after the colon in "cycles:up".
struct Modifiers {
  // If none of the three privilege levels is set, all of them are counted.
  bool user = false;         ///< u
  bool kernel = false;       ///< k
  bool hypervisor = false;   ///< h
  bool guest = false;        ///< G
  bool host = false;         ///< H
  bool non_idle = false;     ///< I
  bool pinned = false;       ///< D
  bool exclusive = false;    ///< e
  int precise = 0;           ///< p, pp or ppp
  bool max_precise = false;  ///< P: as precise as the PMU allows

  [[nodiscard]] bool names_a_level() const { return user || kernel || hypervisor; }
  friend bool operator==(const Modifiers&, const Modifiers&) = default;
};

/// The kind of PMU (performance monitoring unit) that counts an event.
enum class PmuKind {
  core,      ///< The CPU's hardware counters, of which there are few.
  software,  ///< Counted by the kernel, without a limit on their number.
  tracepoint,
  breakpoint,
  other,   ///< Any other PMU that can follow a task, such as msr.
  uncore,  ///< Counts for a package and cannot follow a task.
};

/// How one PMU counts an event: the fields of perf_event_attr that select it.
struct Encoding {
  std::string pmu;
  PmuKind kind = PmuKind::software;
  std::uint32_t type = 0;
  std::uint64_t config = 0;
  std::uint64_t config1 = 0;  ///< For a breakpoint, its address.
  std::uint64_t config2 = 0;  ///< For a breakpoint, its length.
  std::uint32_t breakpoint_type = 0;
  CounterSet counters = 0;  ///< For a core event, the hardware counters that can count it.
  bool takes_pair = false;  ///< AMD: occupies an even-numbered counter and the next one.

  [[nodiscard]] bool is_core() const { return kind == PmuKind::core; }
  /// Whether the type is PERF_TYPE_HARDWARE or PERF_TYPE_HW_CACHE, for which the kernel chooses the
  /// CPU's event code.
  [[nodiscard]] bool is_generic() const { return type == 0 || type == 3; }
};

/// Which PMU the machine lacks, if that is why an event is unavailable.
enum class MissingPmu : std::uint8_t {
  none,
  core,   ///< The machine exposes no hardware counters at all, as in most VMs.
  named,  ///< The PMU that the event's name or table asks for, such as an uncore PMU.
};

struct Event {
  std::string name;  ///< As the user wrote it, or the value of its `name=` term.
  /// The usual name without modifiers: "cycles" for "CPU-Cycles:u". Metrics match on this.
  std::string canonical;
  Modifiers modifiers;
  std::string unit;
  double scale = 1;    ///< Converts a raw count into `unit`.
  bool proxy = false;  ///< The encodings only approximate what the name means.
  /// One for each PMU that counts the event. A hybrid CPU has a PMU for each type of core.
  std::vector<Encoding> encodings;
  /// Some type of core lacks the event, so work on cores of that type is not counted.
  bool partial = false;
  std::string unavailable;  ///< If `encodings` is empty: the reason, for the user.
  MissingPmu missing_pmu = MissingPmu::none;
  /// Events written in one pair of braces share this number.
  std::optional<std::size_t> group;
  std::optional<std::uint64_t> period;  ///< The `period=` term. Only sampling uses it.
  bool implicit = false;                ///< The planner added it as a group leader.
  bool by_default = false;              ///< It comes from the default list, not the user.
  std::string spelling;  ///< Its text in the event list, for resolving it again on another Machine.
  /// If this machine (a VM, say) forces us to count a proxy: which proxy, and why. For the user.
  std::string substitution;
  /// The event counted nothing in the self-check, so the PMU may not implement it.
  bool unproven = false;

  /// The name with the modifiers really in effect: "cycles:u" if kernel mode was denied.
  [[nodiscard]] std::string counted_as(const Modifiers& actual) const;
};

}  // namespace perftally::events
