#include "results/count_sum.hpp"

#include "engines/cpu_meter.hpp"
#include "launch/observer.hpp"

namespace perftally::tool {
namespace {

constexpr const char* came_late = "not counted: a CPU or cgroup came between two reads";

}  // namespace

void Account::add(const std::optional<Usage>& more) {
  if (!more) return;
  belongs = true;
  if (more->fault == Fault::none) {
    usage += *more;
  } else {
    fault = more->fault;
  }
}

void CountSum::add(const Account& part) {
  if (!part.belongs) {
    if (event_->event.partial) sum_.flags |= Flag::partial;  // A type of core that lacks it.
    return;
  }
  ++parts_;
  if (part.late && missed_.empty()) missed_ = came_late;
  if (part.fault != Fault::none) missed_ = perftally::conclude({.fault = part.fault}, 0, {}).reason;
  sum_.flags |= part.usage.flags;
  if (part.usage.enabled_ns == 0) return;

  // A CPU is of one type, so its time can be scaled up even if other types lack the event.
  const Measurement one = perftally::conclude(part.usage, 0, {});
  sum_.enabled_ns += part.usage.enabled_ns;
  if (one.status == Status::unavailable) {
    if (missed_.empty()) missed_ = one.reason;
    return;
  }
  if (perftally::conclude(part.usage, 0, {}, shortest_whole_turn_ns).status == Status::unavailable)
    guessed_ns_ += one.enabled_ns - one.running_ns;
  counted_ = true;
  sum_.status = weakest(sum_.status, one.status);
  sum_.flags |= one.flags;
  sum_.raw += one.raw;
  sum_.running_ns += one.running_ns;
  overflowed_ |= __builtin_add_overflow(sum_.value, one.value, &sum_.value);
}

Measurement CountSum::measurement(bool idle_is_zero) const {
  if (overflowed_) return unavailable("impossible times: the sum does not fit in 64 bits");
  if (parts_ == 0) return unavailable("not counted: its PMU covers none of these CPUs");

  Measurement result = sum_;
  if (!counted_ && !(idle_is_zero && missed_.empty())) {
    result = unavailable(missed_.empty() ? never_on : missed_);
    result.enabled_ns = sum_.enabled_ns;
    return result;
  }
  // What the types of core lack is judged for each sum by itself.
  const Flags judged_here = event_->event.partial ? Flags{Flag::partial} : Flags{};
  result.flags |= Flags{event_->traits.flags.bits() & ~judged_here.bits()};
  if (!missed_.empty()) result.flags |= Flag::partial;
  if (guessed_ns_ > sum_.enabled_ns / 10) result.flags |= Flag::disturbed;
  return result;
}

}  // namespace perftally::tool
