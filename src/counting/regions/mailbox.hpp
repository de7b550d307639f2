// How a thread learns that one of its Regions was destroyed on another thread, as happens when a
// coroutine migrates.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace perftally::counting {

/// Lock-free. It deletes itself once its thread has ended and all of its Regions are gone.
class Mailbox {
 public:
  // For its own thread.
  void region_made() { ++not_ended_here_; }
  void region_ended_here() { --not_ended_here_; }
  [[nodiscard]] bool has_mail() const { return newest_.load(std::memory_order_relaxed) != nullptr; }
  /// Calls `receive` with the serial of each call that has ended elsewhere.
  template <class Receiver>
  void collect(const Receiver& receive) {
    for (std::unique_ptr<Letter> letter{newest_.exchange(nullptr)}; letter;
         letter.reset(letter->older)) {
      receive(letter->serial);
    }
  }
  void thread_ends() { adjust(not_ended_here_); }

  /// For any other thread.
  void post(std::uint64_t serial) {
    auto* letter = new Letter{serial, newest_};
    while (!newest_.compare_exchange_weak(letter->older, letter)) continue;
    adjust(-1);
  }

 private:
  struct Letter {
    std::uint64_t serial;
    Letter* older;
  };

  void adjust(std::int64_t change) {
    const std::int64_t due = letters_due_ += change;
    if (due != 0) return;
    collect([](std::uint64_t) {});
    delete this;
  }

  std::atomic<Letter*> newest_{nullptr};
  std::int64_t not_ended_here_ = 0;
  std::atomic<std::int64_t> letters_due_{0};  ///< Never above 0 while its thread lives.
};

}  // namespace perftally::counting
