#include "engines/usage.hpp"

#include <algorithm>
#include <limits>

namespace perftally {
namespace {

__extension__ using Wide = unsigned __int128;

bool negative(std::uint64_t delta) { return static_cast<std::int64_t>(delta) < 0; }

const char* describe(Fault fault) {
  switch (fault) {
    case Fault::none:
      break;
    case Fault::read_failed:
      return "the counter could not be read";
    case Fault::left_cpu:
      return "the thread may no longer run on the counters' CPU; fix: open new ones";
    case Fault::not_opened:
      return "not counted: it could not be opened on a CPU or in a cgroup";
    case Fault::dropped:
      return "not counted in full: the BPF program lost track of some cgroups or tasks";
    case Fault::no_times:
      return "it shared a counter, and this kernel lacks bpf_perf_event_read_value to scale it; "
             "fix: ask for fewer events, or use --engine perf";
    case Fault::too_fast:
      return "impossible count: no CPU could reach it in the time that it ran";
    case Fault::evicted:
      return "never scheduled: the pinned event found no free counter; fix: drop the :D modifier";
    case Fault::went_backwards:
      return "impossible times: the kernel's totals went backwards";
    case Fault::running_exceeds_enabled:
      return "impossible times: it ran for longer than it was enabled";
    case Fault::enabled_exceeds_elapsed:
      return "impossible times: it was enabled for longer than the time that passed";
  }
  return "the readings are damaged";
}

const char* why_it_never_ran(const Usage& usage, const EventTraits& traits) {
  if (usage.enabled_ns == 0) return "not counted: the target did not run while counting was on";
  if (!traits.scalable) return "never scheduled: the target did not run on a core that has it";
  return "never scheduled: no counter came free in time; fix: ask for fewer events";
}

/// The faults that can be seen without knowing the elapsed time.
Fault fault_of(const Usage& usage, const EventTraits& traits) {
  if (usage.fault != Fault::none) return usage.fault;
  if (negative(usage.raw) || negative(usage.enabled_ns) || negative(usage.running_ns)) {
    return Fault::went_backwards;
  }
  if (usage.running_ns > usage.enabled_ns) return Fault::running_exceeds_enabled;
  const Wide limit = Wide{traits.limit_per_ns} * with_clock_tolerance(usage.running_ns);
  return limit != 0 && usage.raw > limit ? Fault::too_fast : Fault::none;
}

}  // namespace

Usage& Usage::operator+=(const Usage& other) {
  raw += other.raw;
  enabled_ns += other.enabled_ns;
  running_ns += other.running_ns;
  fault = std::max(fault, other.fault);
  flags |= other.flags;
  return *this;
}

Usage checked(const Usage& usage, std::uint64_t cpu_time_ns, const EventTraits& traits) {
  if (const Fault fault = fault_of(usage, traits); fault != Fault::none) return {.fault = fault};
  if (usage.enabled_ns > with_clock_tolerance(cpu_time_ns)) {
    return {.fault = Fault::enabled_exceeds_elapsed};
  }
  return usage;
}

Usage usage_between(const Reading& begin, const Reading& end, std::uint64_t cpu_time_ns,
                    const EventTraits& traits) {
  return checked({.raw = end.value - begin.value,
                  .enabled_ns = end.enabled_ns - begin.enabled_ns,
                  .running_ns = end.running_ns - begin.running_ns,
                  .fault = std::max(begin.fault, end.fault)},
                 cpu_time_ns, traits);
}

void PlacesMerger::add(const Usage& part) {
  sum_ += part;
  if (part.enabled_ns == 0) return;
  shortest_ns_ = parts_++ == 0 ? part.enabled_ns : std::min(shortest_ns_, part.enabled_ns);
  longest_ns_ = std::max(longest_ns_, part.enabled_ns);
}

Usage PlacesMerger::merged() const {
  if (parts_ < 2) return sum_;
  // The parts have the same enabled time, except that they were read at different moments.
  Usage usage = sum_;
  usage.enabled_ns = longest_ns_;
  if (usage.running_ns > 0 && usage.running_ns + longest_ns_ / 1000 >= shortest_ns_) {
    usage.running_ns = longest_ns_;
  }
  return usage;
}

Measurement conclude(const Usage& usage, std::uint64_t bias, const EventTraits& traits,
                     std::uint64_t least_ns) {
  if (!traits.unavailable.empty()) return unavailable(traits.unavailable);
  if (const Fault fault = fault_of(usage, traits); fault != Fault::none) {
    return unavailable(describe(fault));
  }

  Measurement result{.status = Status::counted,
                     .flags = traits.flags,
                     .value = usage.raw - std::min(bias, usage.raw),
                     .raw = usage.raw,
                     .bias = bias,
                     .enabled_ns = usage.enabled_ns,
                     .running_ns = usage.running_ns};
  result.flags |= usage.flags;
  if (usage.running_ns == 0) {
    result.status = Status::unavailable;
    result.reason = why_it_never_ran(usage, traits);
  } else if (usage.raw == 0 && traits.doubts_zero) {
    result.status = Status::unavailable;
    result.reason = doubtful_zero;
  } else if (usage.running_ns < usage.enabled_ns && !traits.scalable) {
    result.flags |= Flag::partial;
  } else if (usage.running_ns < least_ns &&
             usage.enabled_ns > std::max(least_ns, 2 * usage.running_ns)) {
    result.status = Status::unavailable;
    result.reason = "ran too briefly to estimate; fix: ask for fewer events, or count for longer";
  } else if (usage.running_ns < usage.enabled_ns) {
    const Wide estimate =
        (Wide{result.value} * usage.enabled_ns + usage.running_ns / 2) / usage.running_ns;
    if (estimate > std::numeric_limits<std::uint64_t>::max()) {
      return unavailable("impossible times: the estimate does not fit in 64 bits");
    }
    result.status = Status::scaled;
    result.value = static_cast<std::uint64_t>(estimate);
  }
  return result;
}

}  // namespace perftally
