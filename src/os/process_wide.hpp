// One object for the whole process, behind a lock that a forked child finds unlocked.
#pragma once

#include <pthread.h>

#include <mutex>

namespace perftally::os {

/// All objects share one recursive lock, so fork has no order of locks to get wrong.
class ProcessWideLock {
 public:
  ProcessWideLock() { lock(); }
  ProcessWideLock(const ProcessWideLock&) = delete;
  ProcessWideLock& operator=(const ProcessWideLock&) = delete;
  ~ProcessWideLock() { unlock(); }

 private:
  // A recursive_mutex would not do: its owner has another thread id in the child.
  static void lock() {
    if (depth_++ == 0) mutex_.lock();
  }
  static void unlock() {
    if (--depth_ == 0) mutex_.unlock();
  }

  static constinit inline std::mutex mutex_;
  static constinit inline thread_local int depth_ = 0;
  /// Registered at start-up: at first use, a fork could catch another thread half way.
  static inline const int fork_handlers_ = pthread_atfork(lock, unlock, unlock);
};

/// Holds the lock while it lives. The object is never destroyed, so it may be used during exit.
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
