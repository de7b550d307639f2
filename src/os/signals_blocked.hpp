// Blocks the calling thread's signals for the length of a scope.
#pragma once

#include <csignal>
#include <initializer_list>

namespace perftally::os {

class SignalsBlocked {
 public:
  /// Blocks all signals but the `exceptions`, which stay as they are.
  explicit SignalsBlocked(std::initializer_list<int> exceptions = {}) {
    sigset_t blocked{};
    sigfillset(&blocked);
    for (const int signal : exceptions) sigdelset(&blocked, signal);
    pthread_sigmask(SIG_BLOCK, &blocked, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace perftally::os
