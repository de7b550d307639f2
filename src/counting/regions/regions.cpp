// The entry points of named regions. Each finds the calling thread's state, and guards that state
// against cancellation, signal handlers and fork.

#include "counting/regions/regions.hpp"

#include <pthread.h>

#include <csignal>
#include <perftally/region.hpp>

#include "counting/count_source.hpp"
#include "counting/library_call.hpp"
#include "counting/regions/quick_edges.hpp"
#include "counting/regions/remote_ends.hpp"
#include "os/signals_blocked.hpp"

namespace perftally {
namespace counting {
namespace {

// A thread_local object would not do: regions may be entered from the destructors of such objects.
__thread struct {
  ThreadRegions* regions;
  CrossThreadRegionEnds* remote_ends;
  bool counting;  ///< A segment is open. Always false with `may_be_quick`.
  /// `regions` exists, and has quick paths. The soft engine would count an attempt at them.
  bool may_be_quick;
  volatile std::sig_atomic_t in_bookkeeping;
} this_thread __attribute__((tls_model("initial-exec")));

/// A signal handler could enter a region while the thread's state is half built. Fault signals stay
/// unblocked, because a blocked fault kills the process.
os::SignalsBlocked block_asynchronous_signals() {
  return os::SignalsBlocked{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
}

void close_this_thread(void* /*unused*/) {
  library_call([] {
    const auto blocked = block_asynchronous_signals();
    this_thread.counting = this_thread.may_be_quick = false;
    delete std::exchange(this_thread.regions, nullptr);
    std::exchange(this_thread.remote_ends, nullptr)->thread_ends();
  });
}

void close_when_thread_ends() {
  // A function-local static would take a lock, which another thread could be holding at a fork.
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

/// A forked child also starts afresh here, since the regions that were open are the parent's.
[[gnu::noinline]] void open_this_thread() {
  const auto blocked = block_asynchronous_signals();
  // A signal handler may have opened the thread's state meanwhile.
  if (this_thread.regions != nullptr && !this_thread.regions->forked()) return;
  RegionSetup* setup = RegionSetup::get();
  if (setup == nullptr) return;
  perturb_open_regions();
  const auto inherited =
      this_thread.regions ? this_thread.regions->inherited() : ThreadRegions::Inherited{};
  this_thread.may_be_quick = false;
  delete std::exchange(this_thread.regions, nullptr);
  this_thread.regions = new ThreadRegions{*setup, inherited};
  if (this_thread.remote_ends != nullptr) return;
  this_thread.remote_ends = new CrossThreadRegionEnds;
  close_when_thread_ends();
}

/// Does `work` between two segments, and returns the edge that starts the second.
template <class Work>
const perftally_edge* between_segments(Flags flags, const Work& work) {
  if (this_thread.regions == nullptr || this_thread.regions->forked()) open_this_thread();
  ThreadRegions* regions = this_thread.regions;
  if (regions == nullptr) return &idle_edge;

  this_thread.in_bookkeeping = 1;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  regions->stop(flags);
  if (this_thread.remote_ends->has_any())
    this_thread.remote_ends->collect([&](std::uint64_t serial) { regions->end(serial, true); });
  work(*regions);
  const perftally_edge* edge = regions->start();
  this_thread.may_be_quick = regions->has_quick_paths();
  this_thread.counting = edge != &idle_edge && !this_thread.may_be_quick;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  this_thread.in_bookkeeping = 0;
  return edge;
}

/// Runs one of the quick paths of ThreadRegions, and returns null if that cannot be used. They need
/// no LibraryCall: the thread is not being translated, and they call no function.
template <class QuickPath>
[[gnu::always_inline]] inline const perftally_edge* try_quickly(const QuickPath& path) {
  ThreadRegions* const regions = this_thread.regions;
  if (this_thread.in_bookkeeping != 0 || this_thread.remote_ends->has_any()) [[unlikely]]
    return nullptr;
  this_thread.in_bookkeeping = 1;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  const perftally_edge* edge = path(*regions);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  this_thread.in_bookkeeping = 0;
  return edge;
}

const perftally_edge* enter_call(std::string_view name, const ThreadRegions::CallOrigin& origin,
                                 detail::RegionCall* call) {
  if (call != nullptr) *call = {};
  if (this_thread.in_bookkeeping != 0) {
    this_thread.regions->skip(name);
    return &idle_edge;
  }
  return between_segments(origin.flags, [&](ThreadRegions& regions) {
    const std::uint64_t serial = regions.begin(name, origin);
    if (call == nullptr) return;
    *call = {this_thread.remote_ends, serial};
    this_thread.remote_ends->region_made();
  });
}

/// The stop edge has already run, so a thread with open regions needs a new segment in any case.
template <class Work>
const perftally_edge* leave_call(const Work& work) {
  if (this_thread.regions == nullptr || this_thread.in_bookkeeping != 0) return &idle_edge;
  return between_segments({}, work);
}

const perftally_edge* leave_owned_call(const detail::RegionCall& call) {
  auto* const remote_ends = static_cast<CrossThreadRegionEnds*>(call.thread);
  const bool ours = remote_ends != nullptr && remote_ends == this_thread.remote_ends;
  if (remote_ends != nullptr && !ours) remote_ends->post(call.serial);
  return leave_call([&](ThreadRegions& regions) {
    if (!ours) return;
    remote_ends->region_ended_here();
    regions.end(call.serial, false);
  });
}

/// Like library_call(), but does not pause the translator if only named regions are counting.
template <class Work>
[[gnu::always_inline]] inline const perftally_edge* edge_call(const Work& work) {
  return with_cancellation_deferred([&] {
    const LibraryCall call{soft::others_may_count() || !this_thread.counting};
    return work();
  });
}

/// Only C defers asynchronous cancellation here. C++ cannot survive it near a Region in any case.
template <class QuickPath>
[[gnu::always_inline]] inline const perftally_edge* try_quickly_in_c(const QuickPath& path) {
  if (!this_thread.may_be_quick) return nullptr;
  return with_cancellation_deferred([&] { return try_quickly(path); });
}

[[gnu::noinline]] const perftally_edge* enter_owned(std::string_view name, detail::RegionCall& call,
                                                    bool optimised) {
  return edge_call(
      [&] { return enter_call(name, {.flags = optimised ? Flags{} : unoptimised_edges}, &call); });
}

[[gnu::noinline]] const perftally_edge* leave_owned(const detail::RegionCall& call) {
  return edge_call([&] { return leave_owned_call(call); });
}

Counts counts_of_lost_calls(std::span<const events::Event> events) {
  std::vector<Count> counts;
  for (const CountedEvent& event : unavailable_events(events, {}))
    counts.emplace_back(event.label, unavailable(RegionTable::lost_reason));
  return to_counts(std::move(counts));
}

}  // namespace

const perftally_edge* enter_unowned_region(const char* name, const void* stack) {
  if (name == nullptr) name = "";
  const auto quickly = [&](ThreadRegions& regions) { return regions.enter_quickly(name, stack); };
  if (const perftally_edge* edge = try_quickly_in_c(quickly)) return edge;
  return edge_call([&] { return enter_call(name, {.stack = stack}, nullptr); });
}

const perftally_edge* leave_unowned_region(const void* stack) {
  const auto quickly = [&](ThreadRegions& regions) {
    return regions.leave_innermost_quickly(stack);
  };
  if (const perftally_edge* edge = try_quickly_in_c(quickly)) return edge;
  return edge_call(
      [&] { return leave_call([&](ThreadRegions& regions) { regions.end_innermost(stack); }); });
}

}  // namespace counting

namespace detail {

// The compiler would take a path behind so many tests for a rare one, and stop inlining there.
[[gnu::flatten]] const perftally_edge* enter_region(std::string_view name, RegionCall& call,
                                                    bool optimised) {
  using counting::this_thread;
  if (!optimised || !this_thread.may_be_quick) [[unlikely]]
    return counting::enter_owned(name, call, optimised);
  const perftally_edge* edge = counting::try_quickly([&](counting::ThreadRegions& regions) {
    const perftally_edge* start = regions.enter_quickly(name, nullptr);
    if (start == nullptr) return start;
    call = {this_thread.remote_ends, regions.last_serial()};
    this_thread.remote_ends->region_made();
    return start;
  });
  return edge != nullptr ? edge : counting::enter_owned(name, call, true);
}

[[gnu::flatten]] const perftally_edge* leave_region(const RegionCall& call) {
  using counting::this_thread;
  if (!this_thread.may_be_quick || call.thread != this_thread.remote_ends) [[unlikely]]
    return counting::leave_owned(call);
  const perftally_edge* edge = counting::try_quickly([&](counting::ThreadRegions& regions) {
    const perftally_edge* start = regions.leave_quickly(call.serial);
    if (start != nullptr) this_thread.remote_ends->region_ended_here();
    return start;
  });
  return edge != nullptr ? edge : counting::leave_owned(call);
}

// These two are part of the ABI of libperftally.so.0: Region called them in the first headers.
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
  if (!call.is_translated()) counting::perturb_open_regions();
  return counting::RegionSetup::configure(events, options);
}

std::vector<RegionCounts> regions() {
  const counting::LibraryCall call;
  if (!call.is_translated()) counting::perturb_open_regions();
  counting::RegionSetup* setup = counting::RegionSetup::peek();
  if (setup == nullptr) return {};
  const counting::ProcessTotals& totals = setup->totals();
  std::vector<RegionCounts> all = totals.table->read(totals.owner.number, totals.owner.number);
  for (RegionCounts& region : all) {
    for (Counts* counts : {&region.inclusive, &region.exclusive}) {
      if (counts->size() == 0) *counts = counting::counts_of_lost_calls(setup->events);
      if (counts->size() != setup->events.size()) continue;  // The table is damaged.
      *counts = counting::to_counts({counts->begin(), counts->end()}, &setup->metrics);
    }
  }
  return all;
}

}  // namespace perftally
