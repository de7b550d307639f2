// Trampolines: the handlers that the kernel is given in place of the program's. Each calls
// on_signal(), which finds the program's handler by the trampoline's address. None is ever freed,
// since native code may have saved it. Nothing here takes a lock.
#pragma once

#include <atomic>

#include "translator/support/system.hpp"

namespace perftally::translator {

/// What a trampoline stands for.
struct Handler {
  Address function;  ///< 0 for the default action.
  Word flags;
  Address after_reset;  ///< The trampoline that SA_RESETHAND leaves, if one is needed.

  bool operator==(const Handler&) const = default;
};

struct Trampoline {
  enum State : std::uint8_t {
    free,
    being_written,
    shared,  ///< For any action with this Handler.
    // These are for one attempt to replace an action that another thread may be changing too.
    on_trial,
    confirmed,
    outdated,  ///< It displaced a newer action, which has been put back since.
  };

  std::atomic<State> state;
  Handler handler;
};

/// The address of one in that state, which is `shared` or `on_trial`. 0 if there is no memory.
Address trampoline_for(const Handler& handler, Trampoline::State state = Trampoline::shared);
/// Null if there is none.
Trampoline* trampoline_at(Address address);

/// The program's handler if `pc` is a trampoline, which native code may have been shown.
Address unwrapped(Address pc);

}  // namespace perftally::translator
