#include "os/worker.hpp"

#include <sys/eventfd.h>

#include <cerrno>
#include <csignal>

namespace perftally::os {

Result<pthread_t> start_thread(void* (*body)(void*), void* argument) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  pthread_attr_setsigmask_np(&attributes, &all);
  pthread_attr_setstacksize(&attributes, 8 << 20);  // The default follows `ulimit -s`.
  pthread_t thread{};
  const int failure = pthread_create(&thread, &attributes, body, argument);
  pthread_attr_destroy(&attributes);
  if (failure != 0) return system_error(failure, "cannot start a thread", "raise `ulimit -u`");
  return thread;
}

Result<void> Worker::start(std::function<void()> body) {
  body_ = std::move(body);
  stop_ = GuardedDescriptor{eventfd(0, EFD_CLOEXEC)};
  if (stop_.number() < 0) return system_error(errno, "cannot start a thread", "raise `ulimit -n`");
  const auto thread = start_thread(
      [](void* self) -> void* { return static_cast<Worker*>(self)->body_(), nullptr; }, this);
  PERFTALLY_TRY(thread);
  thread_ = *thread;
  return {};
}

bool Worker::wait(std::vector<pollfd>& watched) const {
  watched.push_back({.fd = stop_.number(), .events = POLLIN});
  while (poll(watched.data(), watched.size(), -1) < 0 && errno == EINTR) {
  }
  const bool stopping = watched.back().revents != 0;
  watched.pop_back();
  return !stopping;
}

Worker::~Worker() {
  if (!thread_) return;
  if (eventfd_write(stop_.get(), 1) != 0) pthread_cancel(*thread_);  // The program closed it.
  pthread_join(*thread_, nullptr);
}

}  // namespace perftally::os
