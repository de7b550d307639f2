// What all the threads of one address space share.
#pragma once

#include <atomic>
#include <optional>

#include "translator/abi/code_log.hpp"
#include "translator/abi/ledger.hpp"
#include "translator/support/memory.hpp"
#include "translator/support/text.hpp"

namespace perftally::translator {

/// What the program has done that still matters after an exec.
struct History {
  int locks_below;          ///< Above every descriptor through which it has taken a POSIX lock.
  int high_descriptors[8];  ///< The latest of those whose numbers it has chosen, as with dup2.
  bool filter_bars_exec;    ///< See seccomp.hpp.
  bool filter_bars_keeping;
};

/// What the enabled tools ask of the rest of the translator. Set in hooks::on_process_start().
struct ToolNeeds {
  Word thread_memory;             ///< Bytes to reserve for each thread, after its logs.
  bool splits_traces;             ///< See hooks::must_start_trace().
  bool intercepts_counter_reads;  ///< See hooks::emulates_counter().
  bool reads_clock;               ///< A seccomp filter must not kill for clock_gettime.
  bool forbids_pauses;            ///< See pause.hpp.
  bool forbids_sandbox_files;     ///< See sandbox_files.hpp.
};

struct Process {
  Ledger* ledger;  ///< Null where the library, not `stat`, brought the translator in.
  bool has_fsgsbase;
  bool in_foreign_namespace;
  /// Not every thread is translated, so a signal handler cannot trust gs.
  bool has_native_threads;
  /// The program handles faults, and so may see the registers of an instruction that has one.
  bool handles_faults;
  bool pairs_returns;  ///< See returns.hpp.
  bool fills_logs;     ///< Translated code logs accesses and branches. See logs.hpp.
  ToolNeeds needs;
  Settings settings;
  History history;
  bool limits_memory;  ///< See memory_limits.hpp.
  /// Set until a launched program is ready to run: how to exec it natively instead.
  void (*start_natively)(NativeReason why);
  /// Why nothing more is translated. Each thread goes native when it next needs a translation.
  std::optional<NativeReason> stopped;
  /// How many other processes have shared this memory, as the child of a vfork does.
  std::atomic<Word> sharers;
  CodeLog* code_log;           ///< Null unless in a library.
  Address libc_sigaction;      ///< In a library. See sigaction_hook.hpp.
  char executable[path_size];  ///< What /proc/self/exe would say.

  [[nodiscard]] bool launched() const { return ledger != nullptr; }
};
/// Hidden, or clang would reach it through a table that needs relocating.
[[gnu::visibility("hidden")]] extern Process process;

/// Holds the one lock, over the code cache and the list of threads. The program never runs under
/// it, nor does a signal handler take it. If its holder is killed, see dead_threads.hpp.
class alignas(2) Locked {
 public:
  Locked();
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked();

  /// For the child of a fork made under the lock.
  static void reset();
  /// For a process that may fork natively at any moment: children find the lock free.
  static void clear_on_fork();
  /// True once at first, and once in each child after clear_on_fork().
  [[nodiscard]] bool first_in_process() const;
};

/// The last resort. A program that has yet to start runs natively; any other is killed.
[[noreturn]] void give_up(const char* reason, NativeReason why = NativeReason::no_decoder);
/// Maps the ledger of a launched process, which keeps no descriptor for it.
void map_ledger(int descriptor);

}  // namespace perftally::translator
