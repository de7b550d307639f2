#include "measure/cpus/count_sum.hpp"

#include "engines/cpu_meter.hpp"
#include "engines/run_counter.hpp"

namespace perftally::tool {
namespace {

constexpr const char* came_late = "not counted: a CPU or cgroup came between two reads";

}  // namespace

void CpuUsage::add(const std::optional<Usage>& more) {
  if (!more) return;
  belongs = true;
  if (more->fault == Fault::none) {
    usage += *more;
  } else {
    fault = more->fault;
  }
}

void CountSum::add(const CpuUsage& part) {
  if (!part.belongs) {
    if (event_->event.partial) sum_.add_flags(Flag::partial);  // This core type lacks it.
    return;
  }
  ++parts_;
  if (part.late && missed_.empty()) missed_ = came_late;
  if (part.fault != Fault::none) missed_ = conclude({.fault = part.fault}, 0, {}).reason;
  sum_.add_flags(part.usage.flags);
  if (part.usage.enabled_ns == 0) return;

  // A CPU is of one type, so its time can be scaled up even if other types lack the event.
  const Measurement one = conclude(part.usage, 0, {});
  enabled_ns_ += part.usage.enabled_ns;
  if (one.status == Status::unavailable) {
    if (missed_.empty()) missed_ = one.reason;
    return;
  }
  if (conclude(part.usage, 0, {}, shortest_whole_turn_ns).status == Status::unavailable)
    guessed_ns_ += one.enabled_ns - one.running_ns;
  sum_.add(one);
}

Measurement CountSum::measurement(bool idle_is_zero) const {
  if (sum_.overflowed()) return unavailable("impossible times: the sum does not fit in 64 bits");
  if (parts_ == 0) return unavailable("not counted: its PMU covers none of these CPUs");

  const bool counted = sum_.counted_parts() > 0;
  const bool is_zero = !counted && idle_is_zero && missed_.empty();
  Measurement result = sum_.total();
  if (is_zero) result = {.status = Status::counted, .flags = result.flags};
  if (!counted && !is_zero) result = unavailable(missed_.empty() ? never_on : missed_);
  result.enabled_ns = enabled_ns_;
  if (result.status == Status::unavailable) return result;
  // An event that some type of core lacks is partial only in sums that include such a core.
  const Flags judged_here = event_->event.partial ? Flags{Flag::partial} : Flags{};
  result.flags |= Flags{event_->traits.flags.bits() & ~judged_here.bits()};
  if (!missed_.empty()) result.flags |= Flag::partial;
  if (guessed_ns_ > enabled_ns_ / 10) result.flags |= Flag::disturbed;
  return result;
}

}  // namespace perftally::tool
