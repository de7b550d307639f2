// An event, resolved for one machine.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "events/machine/machine.hpp"

namespace perftally::events {

/// What follows the colon in "cycles:up".
struct Modifiers {
  // Naming none of the three privilege levels asks for all of them.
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

enum class PmuKind {
  core,      ///< The CPU's own counters, of which there are few.
  software,  ///< The kernel's counters, which never run out.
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
  CounterSet counters = 0;  ///< For a core event, where it may be placed.
  bool takes_pair = false;  ///< It needs an even counter and the odd one after it.

  /// Its type is PERF_TYPE_HARDWARE or PERF_TYPE_HW_CACHE, so the kernel chooses the code.
  [[nodiscard]] bool is_generic() const { return type == 0 || type == 3; }
};

struct Event {
  std::string name;  ///< As it was asked for, or its `name=` term: the key for look-ups.
  /// Its usual spelling without modifiers: "cycles" for "CPU-Cycles:u". Metrics match on this.
  std::string canonical;
  Modifiers modifiers;
  std::string unit;
  double scale = 1;
  bool proxy = false;
  /// One for each PMU that counts it: on a hybrid CPU, one for each type of core.
  std::vector<Encoding> encodings;
  /// A type of core lacks the event, so work done there goes uncounted.
  bool partial = false;
  /// Why there are no encodings.
  std::string unavailable;
  /// Events written in one pair of braces share this number.
  std::optional<std::size_t> group;
  std::optional<std::uint64_t> period;  ///< Its `period=` term, which matters only to sampling.
  bool implicit = false;                ///< Nobody asked for it: the planner added it as a leader.
  bool by_default = false;              ///< It is only one of the tool's default events.
  std::string spelling;  ///< Its item in the list, by which another machine can resolve it.
  /// What is counted in its place and why, if that is due to this machine and not to its CPU.
  std::string substitution;
  /// The PMU may not really have it, and it counted nothing in the self-check.
  bool unproven = false;

  /// The name of what runs under `actual` modifiers: "cycles:u" when the kernel was left out.
  [[nodiscard]] std::string counted_as(const Modifiers& actual) const;
};

}  // namespace perftally::events
