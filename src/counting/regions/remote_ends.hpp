// Tells a thread that one of its Region objects was destroyed on another thread, as happens when a
// coroutine migrates.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace perftally::counting {

/// A lock-free list of messages to one thread. It deletes itself once that thread has ended and all
/// of the thread's Region objects are gone.
class CrossThreadRegionEnds {
 public:
  // Only the owning thread may call the functions from here to thread_ends().
  void region_made() { ++not_ended_here_; }
  void region_ended_here() { --not_ended_here_; }
  [[nodiscard]] bool has_any() const { return newest_.load(std::memory_order_relaxed) != nullptr; }
  /// Calls `receive` with the serial number of each Region that another thread has destroyed.
  template <class Receiver>
  void collect(const Receiver& receive) {
    for (std::unique_ptr<Message> message{newest_.exchange(nullptr)}; message;
         message.reset(message->older)) {
      receive(message->serial);
    }
  }
  void thread_ends() { adjust(not_ended_here_); }

  /// Called by any other thread, to report that it destroyed the Region with this serial number.
  void post(std::uint64_t serial) {
    auto* message = new Message{serial, newest_};
    while (!newest_.compare_exchange_weak(message->older, message)) continue;
    adjust(-1);
  }

 private:
  struct Message {
    std::uint64_t serial;
    Message* older;
  };

  void adjust(std::int64_t change) {
    const std::int64_t due = messages_due_ += change;
    if (due != 0) return;
    collect([](std::uint64_t) {});
    delete this;
  }

  std::atomic<Message*> newest_{nullptr};
  std::int64_t not_ended_here_ = 0;
  /// Each post() subtracts 1. thread_ends() adds the number of Regions that the owning thread did
  /// not destroy itself. Whichever call brings this to 0 deletes the list.
  std::atomic<std::int64_t> messages_due_{0};
};

}  // namespace perftally::counting
