// State that a forked child does not inherit.
#pragma once

#include <unistd.h>

#include <atomic>

namespace perftally::counting {

/// One T for each process, never destroyed. A child leaves its copy of the parent's alone: a
/// thread that the child does not have may have been changing it.
template <class T>
class PerProcess {
 public:
  /// `make` returns a T. Threads that race may each call it, and all but one result are dropped.
  template <class Make>
  T& get(const Make& make) {
    Owned* seen = latest_.load();
    if (seen != nullptr && seen->process == getpid()) return seen->value;
    auto* fresh = new Owned{getpid(), seen, make()};
    if (latest_.compare_exchange_strong(seen, fresh)) return fresh->value;
    delete fresh;
    return seen->value;
  }

 private:
  struct Owned {
    pid_t process;
    Owned* parents;  ///< So that leak checkers can still reach it.
    T value;
  };

  std::atomic<Owned*> latest_{nullptr};
};

}  // namespace perftally::counting
