// One translated thread. Its stack for the translator lies below it, and its counters and logs
// above.
#pragma once

#include <atomic>
#include <csignal>

#include "translator/core/process.hpp"
#include "translator/linux/signals/rseq_state.hpp"
#include "translator/x86_64/context.hpp"
#include "translator/x86_64/thread_layout.h"

namespace perftally::translator {

using SignalSet = Word;
constexpr SignalSet set_of(int signal) { return SignalSet{1} << (signal - 1); }

/// Tool data that an exec passes on. Only tools/ knows what it holds.
struct ExecData {
  Word words[18];
};

/// Memory for a script's arguments. A vfork child that execs leaves it behind in its parent.
struct Scratch {
  Address start;
  std::size_t size;
};

struct Thread {
  /// The program's registers while the translator runs. Translated code also spills here.
  Context context;
  Address destination;  ///< Where resume() jumps.
  Address entry;        ///< Where resume_by_table goes on to.
  std::uint32_t exit;   ///< How translated code was left.
  std::atomic<std::uint32_t> in_use;
  std::atomic<SignalSet> deferred;  ///< Blocked by us, not by the program, until resume().
  SignalSet old_mask;
  Address signal_stack;  ///< The program's alternate stack, as last seen.
  Word signal_stack_size;
  Thread* self;
  CpuState cpu;
  Word cursors;  ///< See logs.hpp.

  /// May be in the code cache, which therefore cannot be emptied.
  std::atomic<bool> in_cache;
  bool signal_waiting;  ///< One of `deferred` has really arrived.
  /// A real-time signal that was deferred, and must still come before the others of its number.
  siginfo_t overtaken;
  std::atomic<std::int32_t>* pending_escape;  ///< Noted before what may never come back.
  Scratch scratch;

  Word serial;  ///< Tells it from earlier threads that had this memory.
  int tid;
  bool shares_only_memory;             ///< A vfork child, or the like: a process of its own.
  std::atomic<Word> serial_that_left;  ///< Its parent in vfork has seen it exec or die.
  Word pid_namespace;                  ///< Threads that agree in this can use each other's `tid`.
  int sandbox_files;                   ///< The first descriptor of sandbox_files.hpp, or 0.
  Word ledger_serial;
  bool closed;         ///< Its counts are final, though it may still be on its stack.
  Word tool_data[36];  ///< Only tools/ knows what this holds.

  Word random_state;
  /// What a child needs to know of the call that made it.
  struct {
    Word flags;
    Word seed;
    Word ledger_serial;  ///< 0 unless the parent has chosen it.
  } birth;
  Word threads_born;
  Word processes_born;
  std::uint32_t holds;     ///< The library's open regions.
  Thread* stand_in;        ///< See pause.hpp.
  Thread* stands_in_for;   ///< Null unless this is a stand-in.
  std::uint32_t has_spun;  ///< For tools: a block that is a spin loop may set it.
  RseqState rseq;
  ExecData exec_data;

  Thread* next;
  alignas(THREAD_RETURNS) Address returns[256];  ///< See returns.hpp.

  Word* counters() { return pointer<Word>(address_of(this) + THREAD_COUNTERS); }
};

static_assert(offsetof(Thread, context.registers) == THREAD_REGISTERS &&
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
              offsetof(Thread, cursors) == THREAD_CURSORS &&
              offsetof(Thread, returns) == THREAD_RETURNS && sizeof(Thread) <= THREAD_COUNTERS);

/// A cleared Thread, or null if there is no memory. Those that have ended are used again, and
/// none is ever unmapped.
Thread* take_thread(const Locked& lock);
/// Makes `thread` the calling one.
void become(Thread& thread);
/// Copies what a child or a stand-in takes over: the registers, the signal stack and kept files.
void copy_program_state(const Thread& from, Thread& to);
/// For the calling thread, which will run no more translated code.
void close_thread(const Locked& lock, Thread& thread);
/// Null if the calling thread runs natively.
Thread* calling_thread();
/// The one on whose translator stack `address` lies, or null.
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
