// Process-wide singletons, guarded by a lock that is safe across fork.
#pragma once

#include <pthread.h>

#include <mutex>

namespace perftally::os {

/// All singletons share one recursive lock, so that the fork handlers need no lock order.
class ProcessWideLock {
 public:
  ProcessWideLock() { lock(); }
  ProcessWideLock(const ProcessWideLock&) = delete;
  ProcessWideLock& operator=(const ProcessWideLock&) = delete;
  ~ProcessWideLock() { unlock(); }

 private:
  // std::recursive_mutex would fail after fork, because the owner's thread id changes.
  static void lock() {
    if (depth_++ == 0) mutex_.lock();
  }
  static void unlock() {
    if (--depth_ == 0) mutex_.unlock();
  }

  static constinit inline std::mutex mutex_;
  static constinit inline thread_local int depth_ = 0;
  /// Registered at start-up, because registering at first use could race with a fork.
  static inline const int fork_handlers_ = pthread_atfork(lock, unlock, unlock);
};

/// Gives access to the one T of the process, and holds the lock meanwhile. The T is never
/// destroyed, so it may be used during exit.
template <class T>
class ProcessWide {
 public:
  ProcessWide() {
    if (object_ == nullptr) object_ = new T{};
  }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }

 private:
  static constinit inline T* object_ = nullptr;
  ProcessWideLock lock_;
};

}  // namespace perftally::os
