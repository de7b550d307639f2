// The entry points of named regions: each finds the calling thread's state, and guards it against
// cancellation, signal handlers and fork.

#include "counting/regions/regions.hpp"

#include <pthread.h>

#include <csignal>
#include <perftally/region.hpp>

#include "counting/count_source.hpp"
#include "counting/library_call.hpp"
#include "counting/regions/mailbox.hpp"
#include "counting/regions/thread_regions.hpp"

namespace perftally {
namespace counting {
namespace {

// Not a thread_local object: regions may be entered from the destructors of those.
__thread struct {
  ThreadRegions* regions;
  Mailbox* mailbox;
  bool counting;  ///< A stretch is open.
  volatile std::sig_atomic_t in_bookkeeping;
} this_thread __attribute__((tls_model("initial-exec")));

/// Holds back the signals whose handlers could enter a region while the thread's state is half
/// made. Blocking those that a fault raises would turn the fault into a kill.
class AsynchronousSignalsBlocked {
 public:
  AsynchronousSignalsBlocked() {
    sigset_t blocked{};
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS})
      sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &before_);
  }
  AsynchronousSignalsBlocked(const AsynchronousSignalsBlocked&) = delete;
  AsynchronousSignalsBlocked& operator=(const AsynchronousSignalsBlocked&) = delete;
  ~AsynchronousSignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

void close_this_thread(void* /*unused*/) {
  library_call([] {
    const AsynchronousSignalsBlocked blocked;
    this_thread.counting = false;
    delete std::exchange(this_thread.regions, nullptr);
    std::exchange(this_thread.mailbox, nullptr)->thread_ends();
  });
}

void close_when_thread_ends() {
  // Not a guarded static, whose lock a fork could catch another thread holding.
  constexpr pthread_key_t none = ~pthread_key_t{0};
  static std::atomic<pthread_key_t> the_key{none};
  pthread_key_t key = the_key;
  if (key == none) {
    pthread_key_t created{};
    if (pthread_key_create(&created, close_this_thread) != 0) return;
    if (!the_key.compare_exchange_strong(key, created)) pthread_key_delete(created);
  }
  pthread_setspecific(the_key, &this_thread);
}

/// Also in a forked child, which begins afresh: the regions that were open are the parent's.
[[gnu::noinline]] void open_this_thread() {
  const AsynchronousSignalsBlocked blocked;
  if (this_thread.regions != nullptr && !this_thread.regions->forked()) return;  // A handler did.
  RegionSetup* setup = RegionSetup::get();
  if (setup == nullptr) return;
  note_intrusion();
  const auto past = this_thread.regions ? this_thread.regions->past() : ThreadRegions::Past{};
  delete std::exchange(this_thread.regions, nullptr);
  this_thread.regions = new ThreadRegions{*setup, past};
  if (this_thread.mailbox != nullptr) return;
  this_thread.mailbox = new Mailbox;
  close_when_thread_ends();
}

/// Does `work` between two stretches, and returns the edge that starts the second.
template <class Work>
const perftally_edge* between_stretches(Flags flags, const Work& work) {
  if (this_thread.regions == nullptr || this_thread.regions->forked()) open_this_thread();
  ThreadRegions* regions = this_thread.regions;
  if (regions == nullptr) return &idle_edge;

  this_thread.in_bookkeeping = 1;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  regions->stop(flags);
  if (this_thread.mailbox->has_mail())
    this_thread.mailbox->collect([&](std::uint64_t serial) { regions->end(serial, true); });
  work(*regions);
  const perftally_edge* edge = regions->start();
  this_thread.counting = edge != &idle_edge;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  this_thread.in_bookkeeping = 0;
  return edge;
}

const perftally_edge* enter_call(std::string_view name, const ThreadRegions::Origin& origin,
                                 detail::RegionCall* call) {
  if (call != nullptr) *call = {};
  if (this_thread.in_bookkeeping != 0) {
    this_thread.regions->skip(name);
    return &idle_edge;
  }
  return between_stretches(origin.flags, [&](ThreadRegions& regions) {
    const std::uint64_t serial = regions.begin(name, origin);
    if (call == nullptr) return;
    *call = {this_thread.mailbox, serial};
    this_thread.mailbox->region_made();
  });
}

/// The stop edge has run, so a thread that has regions needs a new stretch whatever `work` does.
template <class Work>
const perftally_edge* leave_call(const Work& work) {
  if (this_thread.regions == nullptr || this_thread.in_bookkeeping != 0) return &idle_edge;
  return between_stretches({}, work);
}

const perftally_edge* leave_owned_call(const detail::RegionCall& call) {
  auto* const mailbox = static_cast<Mailbox*>(call.thread);
  const bool ours = mailbox != nullptr && mailbox == this_thread.mailbox;
  if (mailbox != nullptr && !ours) mailbox->post(call.serial);
  return leave_call([&](ThreadRegions& regions) {
    if (!ours) return;
    mailbox->region_ended_here();
    regions.end(call.serial, false);
  });
}

/// Like library_call(), but cheaper inside an open region.
template <class Work>
[[gnu::always_inline]] inline const perftally_edge* edge_call(const Work& work) {
  return with_cancellation_deferred([&] {
    const LibraryCall call{soft::others_may_count() || !this_thread.counting};
    return work();
  });
}

Counts counts_of_lost_calls(const events::Plan& plan) {
  std::vector<Count> counts;
  counts.reserve(plan.events.size());
  for (const events::Event& event : plan.events) {
    counts.emplace_back(perf_event::label_of(event, event.modifiers),
                        unavailable(RegionTable::lost_reason));
  }
  return to_counts(std::move(counts));
}

}  // namespace

const perftally_edge* enter_unowned_region(const char* name, const void* stack) {
  return edge_call(
      [&] { return enter_call(name != nullptr ? name : "", {.stack = stack}, nullptr); });
}

const perftally_edge* leave_unowned_region(const void* stack) {
  return edge_call(
      [&] { return leave_call([&](ThreadRegions& regions) { regions.end_innermost(stack); }); });
}

}  // namespace counting

namespace detail {

const perftally_edge* enter_region(std::string_view name, RegionCall& call, bool optimised) {
  return counting::edge_call([&] {
    return counting::enter_call(name, {.flags = optimised ? Flags{} : counting::unoptimised_edges},
                                &call);
  });
}

const perftally_edge* leave_region(const RegionCall& call) {
  return counting::edge_call([&] { return counting::leave_owned_call(call); });
}

// These two are part of the ABI of libperftally.so.0: its first headers had Region call them.
PERFTALLY_API const perftally_edge* enter_region(std::string_view name) {
  const void* const stack = __builtin_dwarf_cfa();
  return counting::edge_call([&] { return counting::enter_call(name, {.stack = stack}, nullptr); });
}
PERFTALLY_API const perftally_edge* leave_region() {
  return counting::leave_unowned_region(__builtin_dwarf_cfa());
}

}  // namespace detail

Result<void> configure_regions(std::string_view events, const Options& options) {
  const counting::LibraryCall call;
  if (!call.is_translated()) counting::note_intrusion();
  return counting::RegionSetup::configure(events, options);
}

std::vector<RegionCounts> regions() {
  const counting::LibraryCall call;
  if (!call.is_translated()) counting::note_intrusion();
  counting::RegionSetup* setup = counting::RegionSetup::peek();
  if (setup == nullptr) return {};
  const counting::ProcessTotals& totals = setup->totals();
  std::vector<RegionCounts> all = totals.table->read(totals.owner.number, totals.owner.number);
  for (RegionCounts& region : all) {
    for (Counts* counts : {&region.inclusive, &region.exclusive}) {
      if (counts->size() == 0) *counts = counting::counts_of_lost_calls(setup->plan);
      if (counts->size() != setup->plan.events.size()) continue;  // The table was scribbled on.
      *counts = counting::to_counts({counts->begin(), counts->end()}, &setup->metrics);
    }
  }
  return all;
}

}  // namespace perftally
