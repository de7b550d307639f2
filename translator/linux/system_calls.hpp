// The program's system calls. Most go to the kernel untouched.
#pragma once

#include "translator/core/thread.hpp"

namespace perftally::translator {

/// Counts and makes the call that ends at Thread::pc, and says where the thread goes on.
void make_system_call(Thread& thread);

/// Whether `int 0x80` would leave signals, processes and code as they are. It is made in the
/// code cache, so there must also be no other thread that could want to empty that.
bool is_harmless_legacy_call(const Thread& thread);

// What make_system_call() may do with a call.
void pass_to_kernel(Thread& thread);
void answer(Thread& thread, long result);
/// Takes the call back, so that it is made and counted when the thread goes on.
void postpone_system_call(Thread& thread);

struct SystemCall {
  explicit SystemCall(const Thread& thread) : number{thread.context.system_call_number()} {
#pragma GCC unroll 6
    for (int index = 0; index < 6; ++index)
      arguments[index] = thread.context.system_call_argument(index);
  }

  /// From the translator's stack, so it must not wait for a signal.
  [[nodiscard]] long make() const {
    return sys(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
               arguments[5]);
  }
  [[nodiscard]] int integer(int index) const { return static_cast<int>(arguments[index]); }

  int number;
  Word arguments[6];
};

}  // namespace perftally::translator
