// A thread that waits for descriptors, and takes none of the process's signals.
#pragma once

#include <poll.h>
#include <pthread.h>

#include <functional>
#include <optional>
#include <vector>

#include "base/result.hpp"
#include "os/descriptor.hpp"

namespace perftally::os {

class Worker {
 public:
  Worker() = default;
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  /// Makes `wait` return false, and joins the thread.
  ~Worker();

  Result<void> start(std::function<void()> body);
  /// For the body: waits until one of them is ready. False when it is time to return.
  bool wait(std::vector<pollfd>& watched) const;

 private:
  std::function<void()> body_;
  Descriptor stop_;
  std::optional<pthread_t> thread_;
};

}  // namespace perftally::os
