// Starts our background threads, which must never receive the program's signals.
#pragma once

#include <poll.h>
#include <pthread.h>

#include <functional>
#include <optional>
#include <vector>

#include "base/result.hpp"
#include "os/guarded_descriptor.hpp"

namespace perftally::os {

/// Starts a joinable thread that has all signals blocked.
Result<pthread_t> start_thread(void* (*body)(void*), void* argument);

/// A background thread that waits for file descriptors until the Worker is destroyed.
class Worker {
 public:
  Worker() = default;
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  /// Makes `wait` return false, and joins the thread.
  ~Worker();

  Result<void> start(std::function<void()> body);
  /// The body calls this to wait for a ready descriptor. Returns false when the thread must stop.
  bool wait(std::vector<pollfd>& watched) const;
  /// Becomes readable when the thread must stop. A body that does its own waiting must poll it.
  [[nodiscard]] int stop_descriptor() const { return stop_.number(); }
  /// Call this in a forked child, which lacks the thread.
  void abandon() { thread_.reset(); }

 private:
  std::function<void()> body_;
  GuardedDescriptor stop_;
  std::optional<pthread_t> thread_;
};

}  // namespace perftally::os
