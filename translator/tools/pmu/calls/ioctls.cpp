// The kernel gets each call first, for its dummy. So it checks the arguments, and we follow.

#include "translator/tools/pmu/calls/ioctls.hpp"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>

#include <cerrno>

#include "translator/support/memory.hpp"
#include "translator/tools/pmu/calls/encodings.hpp"
#include "translator/tools/pmu/descriptors.hpp"
#include "translator/tools/pmu/sampling/ring.hpp"

namespace perftally::translator::pmu {
namespace {

/// `event` is null if it is not in the table.
long set_output(const LockedTable& books, OpenEvent* event, const SystemCall& call) {
  const Word target_id = id_of(call.integer(2));
  const OpenEvent* target = event_with(books, target_id);
  const bool to_ours = target != nullptr && target->emulated();
  const bool from_ours = event != nullptr && event->emulated();
  // Each side can write samples only to its own rings.
  const bool samples = event == nullptr || event->samples;
  if (target_id != 0 && samples && to_ours != from_ours) return -EINVAL;
  if (target_id != 0 && is_denied_a_ring(event)) return -EOPNOTSUPP;
  const long result = call.make();
  if (result != 0 || event == nullptr) return result;
  const bool redirects_too = target != nullptr && target->sampling.output != 0;
  event->sampling.output = redirects_too ? target->sampling.output : target_id;
  if (to_ours && event->tracks) expect_kernels_records();
  return result;
}

/// Only a breakpoint can be changed.
long modify(LockedTable& books, OpenEvent& event, const SystemCall& call) {
  if (!readable(call.arguments[2], PERF_ATTR_SIZE_VER0)) return -EFAULT;
  const auto& wanted = *pointer<perf_event_attr>(call.arguments[2]);
  if (event.emulated() && event.source != OpenEvent::executions)
    return is_hardware(wanted) ? -EOPNOTSUPP : -EINVAL;
  // We would have to take the counting over from the kernel, or hand it back.
  const bool on_execution =
      wanted.type == PERF_TYPE_BREAKPOINT && wanted.bp_type == HW_BREAKPOINT_X;
  if (on_execution != event.emulated()) return -EOPNOTSUPP;
  const long result = call.make();
  if (result != 0) return result;
  event.breakpoint = wanted.bp_addr;
  set_enabled(books, event, wanted.disabled == 0);
  return 0;
}

void follow(const LockedTable& books, OpenEvent& named, std::uint32_t request, Word argument) {
  if (request == PERF_EVENT_IOC_REFRESH) {
    named.sampling.limit += static_cast<std::int32_t>(argument);
    return set_enabled(books, named, true);
  }
  if (request == PERF_EVENT_IOC_PERIOD) return set_rate(books, named, *pointer<Word>(argument));
  if (request == PERF_EVENT_IOC_PAUSE_OUTPUT) {
    if (Ring* ring = ring_of(books, ring_owner(books, named))) ring->paused = argument != 0;
    return;
  }
  const bool whole_group = (argument & PERF_IOC_FLAG_GROUP) != 0;
  for (const OpenEvent& event : table->events) {
    if (event.id == 0 || (whole_group ? event.leader != named.leader : &event != &named)) continue;
    request == PERF_EVENT_IOC_RESET ? reset(books, event)
                                    : set_enabled(books, event, request == PERF_EVENT_IOC_ENABLE);
  }
}

bool is_followed(std::uint32_t request) {
  return request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE ||
         request == PERF_EVENT_IOC_RESET || request == PERF_EVENT_IOC_REFRESH ||
         request == PERF_EVENT_IOC_PERIOD || request == PERF_EVENT_IOC_PAUSE_OUTPUT ||
         request == PERF_EVENT_IOC_SET_OUTPUT || request == PERF_EVENT_IOC_MODIFY_ATTRIBUTES;
}

}  // namespace

bool on_ioctl(Thread& thread, const SystemCall& call, long& result) {
  const auto request = static_cast<std::uint32_t>(call.arguments[1]);
  const Word id = is_followed(request) ? id_of(call.integer(0)) : 0;
  if (id == 0) return false;
  LockedTable books{thread};
  OpenEvent* named = use_event(books, id);
  if (request == PERF_EVENT_IOC_SET_OUTPUT) {
    result = set_output(books, named, call);
    return true;
  }
  if (named == nullptr) return false;
  // First, to keep our work out of the times of events that start.
  settle_group(books, *named);
  if (request == PERF_EVENT_IOC_MODIFY_ATTRIBUTES) {
    result = modify(books, *named, call);
    return true;
  }
  result = call.make();
  if (result == 0) follow(books, *named, request, call.arguments[2]);
  return true;
}

}  // namespace perftally::translator::pmu
