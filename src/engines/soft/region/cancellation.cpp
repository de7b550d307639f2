#include "engines/soft/region/cancellation.hpp"

#include <pthread.h>
#include <sys/single_threaded.h>

#include <atomic>
#include <csignal>
#include <mutex>

namespace perftally::soft {

void install_cancellation_handler() {
  static std::atomic_flag installed;
  if (__libc_single_threaded != 0 || installed.test_and_set()) return;

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  pthread_attr_setsigmask_np(&attributes, &all);
  // The thread must be alive when it is cancelled. Waiting for a mutex is no cancellation point.
  const auto wait = [](void* gate) -> void* {
    const std::lock_guard passed{*static_cast<std::mutex*>(gate)};
    return nullptr;
  };
  std::mutex gate;
  std::unique_lock closed{gate};
  pthread_t thread{};
  if (pthread_create(&thread, &attributes, wait, &gate) == 0) {
    pthread_cancel(thread);
    closed.unlock();
    pthread_join(thread, nullptr);
  }
  pthread_attr_destroy(&attributes);
}

}  // namespace perftally::soft
