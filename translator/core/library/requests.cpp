// Serves the library's client requests. See abi/request.hpp.

#include <algorithm>

#include "translator/abi/request.hpp"
#include "translator/core/dispatch.hpp"
#include "translator/core/hooks.hpp"
#include "translator/core/library/attach.hpp"
#include "translator/core/library/audit.hpp"
#include "translator/core/pause.hpp"
#include "translator/linux/exec/sandbox_files.hpp"
#include "translator/linux/freezing/kernel_writes.hpp"
#include "translator/linux/lifecycle.hpp"

namespace perftally::translator {
namespace {

/// From the last read, for snapshots.
std::atomic<const char*> single_threaded;

constexpr Word inverted_header(std::uint32_t events) {
  return ~(Snapshot::wanted | Word{events} << 32);
}

bool is_prepared(const Thread& thread, const ClientRequest& request) {
  return thread.prepared_read.inverted_header == inverted_header(request.exact_events) &&
         thread.prepared_read.single_threaded == *request.single_threaded && thread.has_spun == 0 &&
         request.models == 0;
}

void prepare_next_read(const Locked& /*lock*/, Thread& thread, const ClientRequest& request) {
  const RunningTotals& running = thread.running_totals;
  if (!running.can_give(request.exact_events)) return;
  PreparedRead& prepared = thread.prepared_read;
  for (std::uint8_t event = 0; event < exact_count; ++event)
    prepared.corrections[event] = request.first_events[event] - running.sum(Event{event});
  prepared.work_elsewhere = request.work_elsewhere;
  prepared.single_threaded = *request.single_threaded;
  prepared.inverted_header = inverted_header(request.exact_events);
}

void ask_tools(const Locked& lock, Thread& thread, ClientRequest& request) {
  single_threaded = request.single_threaded;
  thread.prepared_read.inverted_header = 0;
  hooks::on_read_request(lock, thread, request);
}

void read_thread(Thread& thread, ClientRequest& request) {
  if (request.ends_region != 0 && !process.launched() && end_of_region_needs_audit())
    audit_at_end_of_region(Locked{});
  request.threads_born = thread.threads_started;
  request.processes_born = thread.processes_started;
  request.count_gaps = thread.serial;
  if (is_prepared(thread, request)) {
    for (unsigned left = request.exact_events; left != 0; left &= left - 1) {
      const auto event = static_cast<Event>(__builtin_ctz(left));
      request.first_events[event] =
          thread.prepared_read.corrections[event] + thread.running_totals.sum(event);
    }
    request.work_elsewhere = thread.prepared_read.work_elsewhere;
  } else {
    const Locked lock;
    request.work_elsewhere = thread.threads_started + thread.processes_started;
    ask_tools(lock, thread, request);
    prepare_next_read(lock, thread, request);
  }
  if (!process.launched()) request.work_elsewhere += unseen_changes();
}

void read_process(Thread& thread, ClientRequest& request) {
  const Locked lock;
  request.threads_born = child_counts(lock).threads;
  request.processes_born = child_counts(lock).processes;
  request.count_gaps = native_fallback_count();
  ask_tools(lock, thread, request);
}

void take_snapshot(Thread& thread, Snapshot& snapshot) {
  ClientRequest request{.kind = ClientRequest::read_thread,
                        .single_threaded = single_threaded,
                        .exact_events = snapshot.exact_events};
  read_thread(thread, request);
  std::copy_n(request.first_events, exact_count, snapshot.counts);
  snapshot.work_elsewhere = request.work_elsewhere;
  snapshot.kind = Snapshot::served;
}

void answer(Thread& caller, ClientRequest& request) {
  Thread& counted = counted_thread(caller);
  request.served = 1;
  request.served_size = sizeof request;
  request.launched = process.launched() ? 1 : 0;
  request.was_paused = &counted != &caller ? 1 : 0;
  if (request.kind == ClientRequest::hold) {
    ++counted.holds;
  } else if (request.kind == ClientRequest::release) {
    --counted.holds;
  } else if (request.kind == ClientRequest::open_regions) {
    request.descriptor = static_cast<std::int32_t>(open_region_table(counted));
  } else if (request.kind == ClientRequest::read_thread) {
    read_thread(counted, request);
  } else if (request.kind == ClientRequest::read_process) {
    read_process(counted, request);
  }
}

/// An older library's request lacks the last fields. Returns its `pausing`.
[[gnu::noinline]] ClientRequest::Pausing answer_shorter(Thread& caller, ClientRequest* given) {
  const std::size_t size = std::max<std::size_t>(given->size, offsetof(ClientRequest, served_size));
  ClientRequest request{};
  __builtin_memcpy(&request, given, size);
  answer(caller, request);
  __builtin_memcpy(given, &request, size);
  return request.pausing;
}

}  // namespace

void serve_request(Thread& caller) {
  const Address given = caller.context.first_argument();
  auto pausing = ClientRequest::unchanged;
  begin_own_write(caller, {given, given + sizeof(ClientRequest)});
  if (auto* snapshot = pointer<Snapshot>(given); snapshot->kind == Snapshot::wanted) {
    take_snapshot(snapshot->exact_events != 0 ? counted_thread(caller) : caller, *snapshot);
  } else if (auto* request = pointer<ClientRequest>(given); request->size < sizeof *request) {
    pausing = answer_shorter(caller, request);
  } else {
    answer(caller, *request);
    pausing = request->pausing;
  }
  end_own_write(caller);
  if (!process.launched() && counted_thread(caller).holds == 0) detach_thread(caller);
  if (pausing == ClientRequest::unchanged) return continue_translated(caller);
  if (pausing == ClientRequest::pause) return continue_translated(begin_pause(caller));
  Thread& counted = end_pause(caller);
  if (&counted != &caller) counted.ready_stand_in = &caller;
  continue_translated(counted);
}

}  // namespace perftally::translator
