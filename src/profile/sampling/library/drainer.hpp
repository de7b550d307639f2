// A thread that waits for ring buffers to fill, while the program's own threads are being sampled.
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include <atomic>
#include <functional>
#include <span>

#include "base/result.hpp"
#include "os/descriptor.hpp"

namespace perftally::sampling {

class Drainer {
 public:
  /// `drain` is called on the thread, whenever a watched descriptor has become readable.
  explicit Drainer(std::function<void()> drain) : drain_(std::move(drain)) {}
  Drainer(const Drainer&) = delete;
  Drainer& operator=(const Drainer&) = delete;
  ~Drainer();

  /// Returns the thread's id. It must start before the events open, or it would inherit them.
  Result<pid_t> start();
  Result<void> watch(std::span<const int> descriptors);
  /// In a forked child, which does not have the thread.
  void abandon();

 private:
  void run();

  std::function<void()> drain_;
  os::Descriptor watched_;
  os::Descriptor stop_;
  pthread_t thread_{};
  std::atomic<pid_t> id_ = 0;
  bool running_ = false;
};

}  // namespace perftally::sampling
