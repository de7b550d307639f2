#include "engines/soft/region/reader.hpp"

#include <sys/single_threaded.h>

#include <utility>

#include "engines/soft/binaries.hpp"
#include "engines/soft/region/cancellation.hpp"
#include "engines/soft/region/code_log.hpp"
#include "engines/soft/region/pause.hpp"
#include "engines/soft/region/stub_layout.h"

extern "C" {
void perftally_soft_send(perftally::translator::ClientRequest* request);
void perftally_soft_start_stub();
void perftally_soft_stop_stub();
void perftally_soft_pausing_start_stub();
void perftally_soft_pausing_stop_stub();
// By glibc's second name for it, which sanitizers and other wrappers leave alone.
void libc_sigaction() __asm__("__sigaction");
[[gnu::weak]] extern const std::ptrdiff_t libc_rseq_offset __asm__("__rseq_offset");
}

namespace perftally::soft {
namespace {

using translator::ClientRequest;

static_assert(offsetof(Requests, inner.stop_stub) == REQUESTS_INNER_STOP_STUB);
static_assert(offsetof(Requests, inner.stop_argument) == REQUESTS_INNER_STOP_ARGUMENT);
static_assert(offsetof(Requests, inner.start_stub) == REQUESTS_INNER_START_STUB);
static_assert(offsetof(Requests, inner.start_argument) == REQUESTS_INNER_START_ARGUMENT);
static_assert(offsetof(Requests, at_start) == REQUESTS_AT_START);
static_assert(offsetof(Requests, at_stop) == REQUESTS_AT_STOP);
static_assert(offsetof(Requests, after_start) == REQUESTS_AFTER_START);
static_assert(offsetof(Requests, before_stop) == REQUESTS_BEFORE_STOP);
static_assert(offsetof(ClientRequest, served) == REQUEST_SERVED);

/// In `served`, which an edge sets to 0 and the translator to 1.
constexpr std::uint32_t not_sent = 2;

ClientRequest send(ClientRequest::Kind kind) {
  ClientRequest request{.kind = kind};
  perftally_soft_send(&request);
  return request;
}

ClientRequest probe() { return send(ClientRequest::nothing); }

/// The calling thread's. Null before glibc 2.35.
void* libc_rseq_area() {
  if (&libc_rseq_offset == nullptr) return nullptr;
  return static_cast<char*>(__builtin_thread_pointer()) + libc_rseq_offset;
}

Error needs_launching() {
  return {Errc::unsupported,
          "the soft engine, which needs no PMU, counts a whole process only from its launch",
          "run the program under `perftally stat --engine soft`, or count each thread by itself"};
}

}  // namespace

__thread int thread_holds = 0;

bool thread_is_translated() { return probe().served != 0; }

os::Descriptor region_table_from_translator() {
  const ClientRequest answer = send(ClientRequest::open_regions);
  return os::Descriptor{answer.served != 0 ? answer.descriptor : -1};
}

Result<std::unique_ptr<RegionReader>> RegionReader::open(Scope scope) {
  std::unique_ptr<RegionReader> reader{new RegionReader};
  reader->set_scope(scope);
  const ClientRequest answer = probe();
  if (answer.launched != 0 && answer.served_size < sizeof answer) {
    return Error{Errc::unsupported,
                 "the perftally that launched this program is older than its library",
                 "upgrade the tool"};
  }
  if (answer.launched != 0) return reader;
  if (scope == Scope::process) return needs_launching();

  auto decoder = decoder_path();
  PERFTALLY_TRY(decoder);
  const auto attach = load_translator();
  PERFTALLY_TRY(attach);
  if (!thread_is_translated()) install_cancellation_handler();
  reader->decoder_ = std::move(*decoder);
  reader->attach_ = *attach;
  if (const int error = reader->hold()) {
    return system_error(error, "the translator cannot take this thread over");
  }
  return reader;
}

int RegionReader::hold() {
  // A hold does not outlast a count gap.
  if (attach_ == nullptr || (held_ && thread_is_translated())) return 0;
  ClientRequest request = send(ClientRequest::hold);
  if (request.served == 0) {
    request.decoder = decoder_.c_str();
    request.single_threaded = &__libc_single_threaded;
    request.libc_sigaction = reinterpret_cast<const void*>(libc_sigaction);
    request.code_log = code_log();
    request.rseq_area = libc_rseq_area();
    attach_(&request);
  }
  thread_holds += (request.error == 0 ? 1 : 0) - (held_ ? 1 : 0);
  held_ = request.error == 0;
  return request.error;
}

void RegionReader::release() {
  if (!std::exchange(held_, false)) return;
  --thread_holds;
  send(ClientRequest::release);
}

perftally_edge RegionReader::edge_around(const perftally_edge& inner) {
  requests_.inner = inner;
  const bool launched = attach_ == nullptr;
  return {.stop_stub = launched ? perftally_soft_pausing_stop_stub : perftally_soft_stop_stub,
          .stop_argument = &requests_,
          .start_stub = launched ? perftally_soft_pausing_start_stub : perftally_soft_start_stub,
          .start_argument = &requests_};
}

void RegionReader::set_scope(Scope scope) {
  at_start_.kind =
      scope == Scope::process ? ClientRequest::read_process : ClientRequest::read_thread;
  at_stop_.kind = at_start_.kind;
  at_start_.single_threaded = at_stop_.single_threaded = &__libc_single_threaded;
}

void RegionReader::set_counted(bool between, bool afterwards) {
  after_start_.pausing = between ? ClientRequest::resume : ClientRequest::pause;
  at_start_.pausing = attach_ == nullptr ? ClientRequest::pause : after_start_.pausing;
  at_stop_.pausing = afterwards ? ClientRequest::resume : ClientRequest::pause;
}

void RegionReader::forget_edges() { at_start_.served = at_stop_.served = not_sent; }

bool RegionReader::has_both_edges() const {
  return at_start_.served != not_sent && at_stop_.served <= at_start_.served;
}

RegionTally RegionReader::result() const {
  if (at_start_.served == 0) {
    return {.count_gap = attach_ != nullptr ? CountGap::not_attached : CountGap::went_native};
  }
  const bool whole_process = at_start_.kind == ClientRequest::read_process;
  const auto moved = [&](std::uint64_t ClientRequest::*field) {
    return at_start_.*field != at_stop_.*field;
  };
  // Of a process, the threads that stayed translated still give a lower bound.
  if (at_stop_.served == 0 || (moved(&ClientRequest::count_gaps) && !whole_process)) {
    return {.count_gap = CountGap::went_native};
  }

  // A thread that went native before the region may still be running.
  const bool missed_in_process = moved(&ClientRequest::processes_born) || at_stop_.count_gaps != 0;
  const bool missed_in_thread =
      moved(&ClientRequest::threads_born) || moved(&ClientRequest::work_elsewhere);
  RegionTally result{.partial = whole_process ? missed_in_process : missed_in_thread,
                     .models_missed_work = at_start_.launched == 0};
  for (std::size_t event = 0; event < translator::event_count; ++event) {
    result.tally.of[event] = at_stop_.count(event) - at_start_.count(event);
  }
  return result;
}

}  // namespace perftally::soft
