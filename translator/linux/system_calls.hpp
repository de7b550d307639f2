// Handles the program's system calls. Most go to the kernel unchanged.
#pragma once

#include <optional>

#include "translator/core/thread.hpp"
#include "translator/x86_64/linux/old_calls.hpp"

namespace perftally::translator {

/// Counts and makes the call that ends at the thread's pc, and sets where the thread continues.
void make_system_call(Thread& thread);

/// Whether a 32-bit system call (`int 0x80`) can safely run inside the code cache. It must not
/// touch signals, processes or code, and no other thread may exist that could flush the cache.
bool is_harmless_legacy_call(const Thread& thread);

// The three ways to finish handling a call.

/// Arranges to make the call on the program's own stack, where it can block and take signals.
void pass_to_kernel(Thread& thread);
/// Gives the program `result` as the call's return value.
void answer(Thread& thread, long result);
/// Rewinds to the system call instruction, so that the call is made and counted later.
void postpone_system_call(Thread& thread);

/// A copy of the call's number and arguments, which a handler may change before it makes the call.
struct SystemCall {
  explicit SystemCall(const Thread& thread) : number{thread.context.system_call_number()} {
#pragma GCC unroll 6
    for (int index = 0; index < 6; ++index)
      arguments[index] = thread.context.system_call_argument(index);
  }

  /// Makes the call now, on the translator's stack. Not for a call that may wait for a signal.
  [[nodiscard]] long make() const {
    return sys(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
               arguments[5]);
  }
  [[nodiscard]] int integer(int index) const { return static_cast<int>(arguments[index]); }

  int number;
  Word arguments[6];
};

/// What a handler returns: the call's result, or nothing if the call has yet to be made.
using CallResult = std::optional<long>;

/// Handles execve and execveat, and keeps the process translated. Call hold_signals() first.
void on_exec(Thread& thread, const SystemCall& call);
/// Handles calls that take a path, which may name /proc/PID/exe or a file that is mapped as code.
CallResult make_path_call(Thread& thread, const SystemCall& call);
/// The part of that which applies with no launcher, to native threads too.
void before_path_call_in_library(const SystemCall& call);
/// Call it before a seccomp filter is installed. Does not return if the thread has to go native.
void check_filter(Thread& thread, const SystemCall& call);

}  // namespace perftally::translator
