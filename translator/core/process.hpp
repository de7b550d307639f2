// The state that all threads of one address space share, and the lock that guards it.
#pragma once

#include <atomic>
#include <optional>

#include "translator/abi/code_log.hpp"
#include "translator/abi/ledger.hpp"
#include "translator/support/memory.hpp"
#include "translator/support/text.hpp"

namespace perftally::translator {

/// What the program has done that still matters after an exec.
struct ProgramHistory {
  int locks_below;           ///< All descriptors used for POSIX locks are below this.
  int high_descriptors[8];   ///< The last descriptor numbers that it chose, as with dup2.
  bool has_filter;           ///< It has tried to install a seccomp filter.
  bool filter_forbids_exec;  ///< See seccomp.hpp.
  bool filter_forbids_sandbox_files;
};

/// What the enabled tools ask of the rest of the translator. Set in hooks::on_process_start().
struct ToolNeeds {
  Word thread_memory;             ///< Bytes to reserve for each thread, after its logs.
  bool splits_traces;             ///< See hooks::must_start_trace().
  bool intercepts_counter_reads;  ///< See hooks::emulates_counter().
  bool reads_clock;               ///< A tool needs seccomp filters to allow clock_gettime.
  bool forbids_pauses;            ///< See pause.hpp.
  bool forbids_sandbox_files;     ///< See sandbox_files.hpp.
};

struct Process {
  Ledger* ledger;  ///< Null if the library started the translator, rather than `stat`.
  bool has_fsgsbase;
  bool in_foreign_namespace;
  /// Some threads run natively, so a signal handler cannot trust the thread register.
  bool has_native_threads;
  /// The program has a fault handler, which can see the registers of a faulting instruction.
  bool handles_faults;
  bool fills_logs;  ///< Translated code logs accesses and branches. See logs.hpp.
  /// Threads must be ready for faults on write-protected code. See write_faults.hpp.
  std::atomic<bool> freezes_code;
  ToolNeeds needs;
  Settings settings;
  ProgramHistory history;
  bool limits_memory;  ///< See memory_limits.hpp.
  /// Execs the program natively instead. Set only while a launched program is being loaded.
  void (*start_natively)(NativeReason why);
  /// If set, nothing more is translated: each thread goes native when it needs a translation.
  std::optional<NativeReason> stopped;
  /// How many other processes have shared this memory, as the child of a vfork does.
  std::atomic<Word> sharers;
  CodeLog* code_log;    ///< Null unless the library started the translator.
  Address libc_code;    ///< Set only by the library: libc's sigaction. See libc_hooks.cpp.
  Address loader_code;  ///< The same for some code of the dynamic loader.
  std::atomic<Word> stale_code_reports;  ///< Takes the place of the ledger's report in a library.
  /// Signals to native threads that have an alternate stack, on which a region may then begin.
  std::atomic<Word> native_signals_with_stack;
  unsigned running_events;     ///< A bit for each Event that has running totals.
  char executable[path_size];  ///< What /proc/self/exe would say.

  [[nodiscard]] bool launched() const { return ledger != nullptr; }
};
/// Has hidden visibility, or clang would reach it through the GOT, which needs relocating.
[[gnu::visibility("hidden")]] extern Process process;

/// Holds the translator's only lock, which guards the code cache and the list of threads. A
/// function that takes a `const Locked&` needs the lock. The program never runs under it, and a
/// signal handler takes it only after interrupting the program. If its holder is killed, see
/// dead_threads.hpp.
class alignas(2) Locked {
 public:
  Locked();
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked();

  /// Frees the lock in the child of a fork that was made while the lock was held.
  static void reset();
  /// Makes every future child find the lock free, for a process that may fork natively at any time.
  static void clear_on_fork();
  /// True at the first call in a process, including each child forked after clear_on_fork().
  [[nodiscard]] bool first_in_process() const;
  /// Whether this process has called first_in_process(). Needs no lock.
  static bool was_taken_in_process();
};

/// The last resort. Runs the program natively if it has not started yet, and otherwise kills it.
[[noreturn]] void give_up(const char* reason, NativeReason why = NativeReason::no_decoder);
/// Maps the ledger of a launched process, which keeps no descriptor for it.
void map_ledger(int descriptor);

}  // namespace perftally::translator
