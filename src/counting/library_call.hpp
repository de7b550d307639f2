// Guards for the library's entry points, so that a call leaves the program's errno, cancellation
// state and counts as they were.
#pragma once

#include <pthread.h>
#include <sys/single_threaded.h>

#include <cerrno>
#include <type_traits>

#include "engines/soft/region/pause.hpp"

namespace perftally::counting {

/// While this guard lives, the thread cannot be cancelled and the soft engine does not count it.
/// The destructor restores errno. Cancellation is off because our own read and close calls are
/// cancellation points, and unwinding from one inside a destructor would abort the process.
class LibraryCall {
 public:
  [[gnu::always_inline]] explicit LibraryCall(bool pause = true) : pause_(pause) {
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
  }
  LibraryCall(const LibraryCall&) = delete;
  LibraryCall& operator=(const LibraryCall&) = delete;
  /// An asynchronous cancellation that arrived meanwhile unwinds from here.
  [[gnu::always_inline]] ~LibraryCall() noexcept(false) {
    errno = errno_;
    pthread_setcancelstate(cancel_state_, nullptr);
  }

  [[nodiscard]] bool is_translated() const { return pause_.took_effect(); }

 private:
  soft::Pause pause_;
  int errno_ = errno;
  int cancel_state_ = 0;
};

/// Turns asynchronous cancellation off. Returns the thread's previous cancellation type.
[[gnu::always_inline]] inline int defer_cancellation() {
  int type = PTHREAD_CANCEL_DEFERRED;
  if (__libc_single_threaded == 0) pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &type);
  return type;
}

[[gnu::always_inline]] inline void restore_cancellation(int type) {
  if (type != PTHREAD_CANCEL_DEFERRED) pthread_setcanceltype(type, nullptr);
}

template <class Work>
[[gnu::noinline]] auto call_out_of_line(const Work& work) {
  return work();
}

/// Calls `work` with asynchronous cancellation turned off. Unwinding from an arbitrary instruction
/// aborts in a function that has a destructor to run, so the caller must have no such objects.
template <class Work>
[[gnu::always_inline]] inline auto with_cancellation_deferred(const Work& work) {
  const int type = defer_cancellation();
  if constexpr (std::is_void_v<decltype(work())>) {
    call_out_of_line(work);
    restore_cancellation(type);
  } else {
    const auto result = call_out_of_line(work);
    restore_cancellation(type);
    return result;
  }
}

/// Runs `work` with both guards. Wrap the whole body of a C entry point in this.
template <class Work>
[[gnu::always_inline]] inline auto library_call(const Work& work) {
  return with_cancellation_deferred([&] {
    const LibraryCall call;
    return work();
  });
}

}  // namespace perftally::counting
