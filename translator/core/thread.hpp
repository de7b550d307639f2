// One translated thread. Its stack for the translator lies below it, and its counters and logs
// above.
#pragma once

#include <atomic>
#include <csignal>

#include "translator/core/process.hpp"
#include "translator/linux/signals/rseq_state.hpp"
#include "translator/tools/models/logs.hpp"
#include "translator/tools/pmu/task.hpp"
#include "translator/x86_64/thread_layout.h"

namespace perftally::translator {

/// In the CPU's own numbering.
// clang-format off
enum Register : std::uint8_t {
  rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15, no_register
};
// clang-format on

using RegisterSet = unsigned;
template <class... Registers>
constexpr RegisterSet set_with(Registers... names) {
  return (... | (1U << names));
}

using SignalSet = Word;
constexpr SignalSet set_of(int signal) { return SignalSet{1} << (signal - 1); }

inline constexpr Word trap_flag = 0x100;
inline constexpr Word direction_flag = 0x400;
inline constexpr Word status_flags = 0x8d5;
inline constexpr Address syscall_length = 2;
inline constexpr Address red_zone = 128;

/// A thread's place in the ledger.
struct CounterPage {
  bool open;
  std::uint32_t chunk;
  Word tag;
};

/// Memory for a script's arguments. A vfork child that execs leaves it behind in its parent.
struct Scratch {
  Address start;
  std::size_t size;
};

struct Core;

struct Thread {
  /// Under --only-in, what is done outside the function has private counters, this much further on.
  static constexpr Word to_outside = Log::end - THREAD_COUNTERS;

  /// The program's, while the translator runs. Translated code also spills registers here.
  Word registers[16];
  Address pc;
  Word flags;
  Address destination;  ///< Where resume() jumps.
  Address entry;        ///< Where resume_by_table goes on to.
  std::uint32_t exit;   ///< How translated code was left.
  std::atomic<std::uint32_t> in_use;
  std::atomic<SignalSet> deferred;  ///< Blocked by us, not by the program, until resume().
  SignalSet old_mask;
  Address signal_stack;  ///< The program's alternate stack, as last seen.
  Word signal_stack_size;
  Thread* self;
  Address program_gs;  ///< The base that the program believes gs to have.
  Word cursors;        ///< See logs.hpp.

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
  char name[16];
  CounterPage counter_page;
  bool closed;          ///< Its counts are final, though it may still be on its stack.
  EventCounts singles;  ///< Events that were counted one by one.
  EventCounts settled;  ///< Those of blocks that have left the code cache.
  // Only when counting by function:
  std::uint32_t last_block;  ///< Written by a block that ends in an indirect branch or `syscall`.
  CodeLocation system_call_place;  ///< Of the latest one.
  // Only under --only-in:
  Word outside;            ///< 0, or `to_outside`.
  Address call_stack;      ///< rsp as the function was entered; outside it, above every stack.
  Address return_address;  ///< Of that call.
  /// One that was left in another way than by its return.
  struct {
    Address stack;
    Address return_address;
    Word branches;
  } unfinished_call;
  Word started_inside;  ///< The serial of the thread whose call began its line of ancestors, or 0.
  Core* core;           ///< Only with miss models.

  Word random_state;
  /// What a child needs to know of the call that made it.
  struct {
    Word flags;
    Word seed;
    Word ledger_serial;  ///< 0 unless the parent has chosen it.
  } birth;
  Word threads_born;
  Word processes_born;
  std::uint32_t holds;    ///< The library's open regions.
  Thread* stand_in;       ///< See pause.hpp.
  Thread* stands_in_for;  ///< Null unless this is a stand-in.
  // See hand_offs.hpp.
  std::uint32_t shows_hand_off;
  bool has_partners;  ///< The library reads its counts, in a process that has had other threads.
  Word hand_offs;
  RseqState rseq;
  pmu::Task pmu;

  Thread* next;
  alignas(THREAD_RETURNS) Address returns[256];  ///< See returns.hpp.

  Word* counters() { return pointer<Word>(address_of(this) + THREAD_COUNTERS); }
  void go_outside() {
    outside = to_outside;
    call_stack = Address{1} << 55;
  }
};

static_assert(offsetof(Thread, registers) == THREAD_REGISTERS &&
              offsetof(Thread, pc) == THREAD_PC && offsetof(Thread, flags) == THREAD_FLAGS &&
              offsetof(Thread, destination) == THREAD_DESTINATION &&
              offsetof(Thread, entry) == THREAD_ENTRY && offsetof(Thread, exit) == THREAD_EXIT &&
              offsetof(Thread, in_use) == THREAD_IN_USE &&
              offsetof(Thread, deferred) == THREAD_DEFERRED &&
              offsetof(Thread, old_mask) == THREAD_OLD_MASK &&
              offsetof(Thread, signal_stack) == THREAD_SIGNAL_STACK &&
              offsetof(Thread, signal_stack_size) == THREAD_SIGNAL_STACK_SIZE &&
              offsetof(Thread, self) == THREAD_SELF &&
              offsetof(Thread, program_gs) == THREAD_PROGRAM_GS &&
              offsetof(Thread, cursors) == THREAD_CURSORS &&
              offsetof(Thread, returns) == THREAD_RETURNS && sizeof(Thread) <= THREAD_COUNTERS);

/// A cleared Thread, or null if there is no memory. Those that have ended are used again, and
/// none is ever unmapped.
Thread* take_thread(const Locked& lock);
/// Makes `thread` the calling one.
void become(Thread& thread);
/// Likewise, for a Thread that knows its id.
void set_gs(Thread& thread);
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
