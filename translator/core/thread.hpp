// The translator's state for one thread. In memory, the thread's translator stack lies below the
// Thread, and its counters and logs lie above.
#pragma once

#include <atomic>
#include <csignal>

#include "translator/core/library/running_totals.hpp"
#include "translator/core/process.hpp"
#include "translator/linux/freezing/thread_state.hpp"
#include "translator/linux/signals/rseq_state.hpp"
#include "translator/x86_64/context.hpp"
#include "translator/x86_64/thread_layout.h"

namespace perftally::translator {

struct Parking;

using SignalSet = Word;
constexpr SignalSet set_of(int signal) { return SignalSet{1} << (signal - 1); }

/// Tool data that an exec passes on. Only tools/ knows what it holds.
struct ExecData {
  Word words[18];
};

/// Memory for a script's arguments. A vfork child that execs leaves it behind in its parent.
struct ExecScratch {
  Address start;
  std::size_t size;
};

struct Thread {
  /// Room for a few nested signal frames, which are 11 KiB each with AMX.
  static constexpr std::size_t stack_size = 128 << 10;

  /// The program's registers while the translator runs. Translated code also spills here.
  Context context;
  Address destination;  ///< Where resume() jumps.
  Address entry;        ///< Where resume_by_table jumps, if it is the `destination`.
  std::uint32_t exit;   ///< The index of the Exit that was taken, or an EXIT_ value.
  std::atomic<std::uint32_t> in_use;
  /// Signals that the translator, not the program, has blocked until resume().
  std::atomic<SignalSet> deferred;
  SignalSet old_mask;
  Address signal_stack;  ///< The program's alternate stack, as last seen.
  Word signal_stack_size;
  Thread* self;
  CpuState cpu;
  Word cursors;  ///< See logs.hpp.

  /// The thread may be in the code cache, which therefore cannot be flushed.
  std::atomic<bool> in_cache;
  bool signal_waiting;  ///< One of the `deferred` signals is pending.
  /// A deferred real-time signal, which must be delivered before later ones with the same number.
  siginfo_t overtaken;
  /// The count that report_native() raised before a step that leaves the translator if it succeeds.
  std::atomic<std::int32_t>* pending_native_report;
  ExecScratch scratch;

  Word serial;  ///< Distinguishes the thread from earlier threads that used this object.
  int tid;
  bool shares_only_memory;             ///< It is a process of its own, such as a vfork child.
  std::atomic<Word> serial_that_left;  ///< Set to `serial` once a vfork child has execed or died.
  Word pid_namespace;                  ///< Threads with equal values can use each other's `tid`.
  int sandbox_files;                   ///< The first sandbox file's descriptor, or 0.
  Word ledger_serial;
  bool closed;         ///< Its counts are final, though it may still be on its stack.
  Word tool_data[36];  ///< Only tools/ knows what this holds.

  Word random_state;
  /// What a child needs to know of the call that made it.
  struct {
    Word flags;
    Word seed;
    Word ledger_serial;  ///< 0 unless the parent has chosen it.
  } clone_call;
  Word threads_started;
  Word processes_started;
  RunningTotals running_totals;
  PreparedRead prepared_read;
  Parking* parking;     ///< Where the library keeps this Thread between regions. See attach.hpp.
  std::uint32_t holds;  ///< How many of the library's regions are open.
  Thread* stand_in;     ///< See pause.hpp.
  /// `stand_in`, while it is known to have this thread's state. Translated code may then switch to
  /// it.
  Thread* ready_stand_in;
  Thread* stands_in_for;   ///< Null unless this is a stand-in.
  std::uint32_t has_spun;  ///< A tool can make spin loops set this.
  RseqState rseq;
  FreezeState freezing;
  ExecData exec_data;

  // The fields from here on outlast the thread, for the next one that uses this object.
  Thread* next;
  std::uint32_t mapped_chunk;  ///< 1 + the ledger's chunk that is mapped as the counters, or 0.

  Word* counters() { return pointer<Word>(address_of(this) + THREAD_COUNTERS); }
};

static_assert(offsetof(Thread, context) == THREAD_REGISTERS &&
              offsetof(Thread, context.pc) == THREAD_PC &&
              offsetof(Thread, context.flags) == THREAD_FLAGS &&
              offsetof(Thread, destination) == THREAD_DESTINATION &&
              offsetof(Thread, entry) == THREAD_ENTRY && offsetof(Thread, exit) == THREAD_EXIT &&
              offsetof(Thread, in_use) == THREAD_IN_USE &&
              offsetof(Thread, deferred) == THREAD_DEFERRED &&
              offsetof(Thread, old_mask) == THREAD_OLD_MASK &&
              offsetof(Thread, signal_stack) == THREAD_SIGNAL_STACK &&
              offsetof(Thread, signal_stack_size) == THREAD_SIGNAL_STACK_SIZE &&
              offsetof(Thread, self) == THREAD_SELF && offsetof(Thread, cpu) == THREAD_PROGRAM_GS &&
              offsetof(Thread, cursors) == THREAD_CURSORS && sizeof(Thread) <= THREAD_COUNTERS);

/// A stand-in may have been in the code cache under the flag of the Thread that it stands in for.
inline void leave_cache(Thread& thread) {
  thread.in_cache.store(false, std::memory_order_release);
  if (thread.stands_in_for != nullptr)
    thread.stands_in_for->in_cache.store(false, std::memory_order_release);
}

/// Returns a cleared Thread, or null if there is no memory. Threads are reused, and never unmapped.
Thread* allocate_thread(const Locked& lock);
/// Makes the calling thread run as `thread`.
void make_current(Thread& thread);
/// Copies what a child or a stand-in takes over: registers, signal stack and sandbox files.
void copy_program_state(const Thread& from, Thread& to);
/// Marks the calling thread as closed: it will run no more translated code.
void close_thread(const Locked& lock, Thread& thread);
/// The caller's Thread, or null if the caller runs natively.
Thread* calling_thread();
/// The Thread whose translator stack contains `address`, or null.
Thread* thread_with_stack(Address address);
/// The head of the list of all Threads, in use or not.
Thread* first_thread();

template <class Visitor>
void for_each_thread(const Locked& /*lock*/, Visitor visit) {
  for (Thread* thread = first_thread(); thread != nullptr; thread = thread->next) {
    if (thread->in_use != 0) visit(*thread);
  }
}

inline bool all_threads_closed(const Locked& lock) {
  bool all = true;
  for_each_thread(lock, [&all](const Thread& thread) { all = all && thread.closed; });
  return all;
}

}  // namespace perftally::translator
