// The ioctls of events. The kernel gets each call first, for the dummy event, and so checks the
// arguments. If it succeeds, the same change is made in our table.

#include "translator/tools/pmu/calls/calls.hpp"

#include <linux/hw_breakpoint.h>

#include <cerrno>

#include "translator/support/memory.hpp"
#include "translator/tools/pmu/descriptors.hpp"
#include "translator/tools/pmu/sampling/ring.hpp"

namespace perftally::translator::pmu {
namespace {

/// `event` is null if it is not in the table.
long set_output(const LockedTable& locked, OpenEvent* event, const SystemCall& call) {
  const Word target_id = event_id_of(call.integer(2));
  const OpenEvent* target = event_with(locked, target_id);
  const bool to_ours = target != nullptr && target->emulated();
  const bool from_ours = event != nullptr && event->emulated();
  // We cannot write samples to the kernel's ring buffers, nor can the kernel write to ours.
  const bool samples = event == nullptr || event->samples();
  if (target_id != 0 && samples && to_ours != from_ours) return -EINVAL;
  if (target_id != 0 && is_denied_a_ring(event)) return -EOPNOTSUPP;
  const long result = call.make();
  if (result != 0 || event == nullptr) return result;
  const bool redirects_too = target != nullptr && target->sampling.output != 0;
  event->sampling.output = redirects_too ? target->sampling.output : target_id;
  if (to_ours && event->tracks) expect_kernel_records();
  return result;
}

/// Handles PERF_EVENT_IOC_MODIFY_ATTRIBUTES, which can change only a breakpoint.
long modify(LockedTable& locked, OpenEvent& event, const SystemCall& call) {
  if (!readable(call.arguments[2], PERF_ATTR_SIZE_VER0)) return -EFAULT;
  const auto& wanted = *pointer<perf_event_attr>(call.arguments[2]);
  if (event.emulated() && event.source != OpenEvent::executions)
    return is_hardware(wanted) ? -EOPNOTSUPP : -EINVAL;
  // An event cannot switch between being emulated and being counted by the kernel.
  const bool on_execution =
      wanted.type == PERF_TYPE_BREAKPOINT && wanted.bp_type == HW_BREAKPOINT_X;
  if (on_execution != event.emulated()) return -EOPNOTSUPP;
  // The kernel wants all but the breakpoint unchanged, including the ids that we asked it for.
  Attributes copy;
  if (!copy.read(call.arguments[2])) return call.make();
  perf_event_attr& changed = copy.fields;
  if (event.emulated() || event.reads_group()) changed.read_format |= PERF_FORMAT_ID;
  const long result = sys(SYS_ioctl, call.arguments[0], call.arguments[1], &changed);
  if (result != 0) return result;
  event.attributes.bp_addr = wanted.bp_addr;
  set_enabled(locked, event, wanted.disabled == 0);
  return 0;
}

void apply(const LockedTable& locked, OpenEvent& named, std::uint32_t request, Word argument) {
  if (request == PERF_EVENT_IOC_REFRESH) {
    named.sampling.limit += static_cast<std::int32_t>(argument);
    return set_enabled(locked, named, true);
  }
  if (request == PERF_EVENT_IOC_PERIOD) return set_rate(locked, named, *pointer<Word>(argument));
  if (request == PERF_EVENT_IOC_PAUSE_OUTPUT) {
    if (Ring* ring = ring_of(locked, ring_owner(locked, named))) ring->paused = argument != 0;
    return;
  }
  const bool whole_group = (argument & PERF_IOC_FLAG_GROUP) != 0;
  for (const OpenEvent& event : table->events) {
    if (event.id == 0 || (whole_group ? event.leader != named.leader : &event != &named)) continue;
    request == PERF_EVENT_IOC_RESET ? reset(locked, event)
                                    : set_enabled(locked, event, request == PERF_EVENT_IOC_ENABLE);
  }
}

bool changes_table(std::uint32_t request) {
  return request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE ||
         request == PERF_EVENT_IOC_RESET || request == PERF_EVENT_IOC_REFRESH ||
         request == PERF_EVENT_IOC_PERIOD || request == PERF_EVENT_IOC_PAUSE_OUTPUT ||
         request == PERF_EVENT_IOC_SET_OUTPUT || request == PERF_EVENT_IOC_MODIFY_ATTRIBUTES;
}

}  // namespace

CallResult on_ioctl(Thread& thread, const SystemCall& call) {
  const auto request = static_cast<std::uint32_t>(call.arguments[1]);
  const Word id = changes_table(request) ? event_id_of(call.integer(0)) : 0;
  if (id == 0) return {};
  LockedTable locked{thread};
  OpenEvent* named = use_event(locked, id);
  if (request == PERF_EVENT_IOC_SET_OUTPUT) return set_output(locked, named, call);
  if (named == nullptr) return {};
  // Update before the ioctl, so that our work does not add to a starting event's enabled time.
  update_group(locked, *named);
  if (request == PERF_EVENT_IOC_MODIFY_ATTRIBUTES) return modify(locked, *named, call);
  const long result = call.make();
  if (result == 0) apply(locked, *named, request, call.arguments[2]);
  return result;
}

}  // namespace perftally::translator::pmu
