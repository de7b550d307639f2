// Holds state that a forked child must create afresh.
#pragma once

#include <unistd.h>

#include <atomic>

namespace perftally::counting {

/// One T for each process, never destroyed. A child does not touch its copy of the parent's T,
/// because another thread may have been changing the T at the time of the fork.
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
    Owned* parents;  ///< Keeps the parent's T reachable for leak checkers.
    T value;
  };

  std::atomic<Owned*> latest_{nullptr};
};

}  // namespace perftally::counting
