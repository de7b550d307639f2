// Trampolines are the signal handlers that the kernel is given in place of the program's. Each
// calls on_signal(), which finds the program's handler from the trampoline's address. They are
// never freed, since native code may have saved such an address. Nothing here takes a lock.
#pragma once

#include <atomic>

#include "translator/support/system.hpp"

namespace perftally::translator {

/// The program's handler that a trampoline stands for.
struct Handler {
  Address function;  ///< 0 for the default action.
  Word flags;
  Address after_reset;  ///< The trampoline to install when SA_RESETHAND fires, or 0.

  bool operator==(const Handler&) const = default;
};

struct Trampoline {
  enum State : std::uint8_t {
    free,
    being_written,
    shared,  ///< Used by every action with this Handler.
    // The states below mark a trampoline made for a single attempt to replace a signal action,
    // which another thread may be changing at the same time.
    on_trial,
    confirmed,
    outdated,  ///< The attempt overwrote a newer action, which is then put back.
  };

  std::atomic<State> state;
  Handler handler;
};

/// Returns a trampoline's address, or 0 if there is no memory. `state` is `shared` or `on_trial`.
Address trampoline_for(const Handler& handler, Trampoline::State state = Trampoline::shared);
/// The trampoline at `address`, or null.
Trampoline* trampoline_at(Address address);

/// If `pc` is a trampoline, returns the program's handler, and otherwise `pc`. Native code may have
/// read a trampoline's address with sigaction, and translated code may then call it.
Address unwrapped(Address pc);

}  // namespace perftally::translator
