#include "profile/sampling/library/drainer.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <array>
#include <cerrno>

#include "os/signals_blocked.hpp"

namespace perftally::sampling {
namespace {

Error cannot_start(int errno_value) {
  return system_error(errno_value, "cannot start the sampler's thread",
                      "raise `ulimit -n` or `ulimit -u`");
}

}  // namespace

Drainer::~Drainer() {
  if (!running_) return;
  eventfd_write(stop_.get(), 1);
  pthread_join(thread_, nullptr);
}

Result<pid_t> Drainer::start() {
  watched_ = os::Descriptor{epoll_create1(EPOLL_CLOEXEC)};
  stop_ = os::Descriptor{eventfd(0, EFD_CLOEXEC)};
  if (!watched_ || !stop_) return cannot_start(errno);
  PERFTALLY_TRY(watch(std::array{stop_.get()}));

  const os::SignalsBlocked blocked;
  const int failure = pthread_create(
      &thread_, nullptr,
      [](void* self) -> void* { return static_cast<Drainer*>(self)->run(), nullptr; }, this);
  if (failure != 0) return cannot_start(failure);
  running_ = true;
  id_.wait(0);
  return id_.load();
}

Result<void> Drainer::watch(std::span<const int> descriptors) {
  for (const int fd : descriptors) {
    epoll_event wanted{.events = EPOLLIN | EPOLLET, .data = {.fd = fd}};
    if (epoll_ctl(watched_.get(), EPOLL_CTL_ADD, fd, &wanted) != 0) return cannot_start(errno);
  }
  return {};
}

void Drainer::abandon() {
  running_ = false;
  // Nothing tells whether the child has reused their numbers. They close at exec.
  watched_.release();
  stop_.release();
}

void Drainer::run() {
  pthread_setname_np(pthread_self(), "perftally");
  id_ = gettid();
  id_.notify_one();
  for (;;) {
    epoll_event ready{};
    if (epoll_wait(watched_.get(), &ready, 1, -1) < 0) {
      if (errno == EINTR) continue;
      return;
    }
    if (ready.data.fd == stop_.get()) return;
    drain_();
  }
}

}  // namespace perftally::sampling
