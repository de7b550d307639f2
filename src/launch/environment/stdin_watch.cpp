#include "launch/environment/stdin_watch.hpp"

#include <poll.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

namespace perftally::tool {
namespace {

int bytes_waiting(int fd) {
  int bytes = 0;
  ioctl(fd, FIONREAD, &bytes);
  return bytes;
}

}  // namespace

StdinWatch::StdinWatch() {
  struct stat status {};
  if (fstat(STDIN_FILENO, &status) != 0) return;
  if (S_ISREG(status.st_mode) || S_ISBLK(status.st_mode)) {
    kind_ = Kind::file;
    offset_ = lseek(STDIN_FILENO, 0, SEEK_CUR);
    file_has_data_ = status.st_size > offset_;
  }
  if (!S_ISFIFO(status.st_mode) && !S_ISSOCK(status.st_mode)) return;

  kind_ = Kind::stream;
  reads_ = os::Descriptor{inotify_init1(IN_CLOEXEC)};
  const bool notified =
      S_ISFIFO(status.st_mode) &&
      inotify_add_watch(reads_.get(), "/proc/self/fd/0", IN_ACCESS | IN_ONESHOT) >= 0;
  // Without inotify, we see only that waiting bytes have gone. Give the writer time to start.
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  poll(&input, 1, notified ? 10 : 100);
  bytes_waiting_ = bytes_waiting(STDIN_FILENO);
}

bool StdinWatch::consumed() const {
  if (kind_ == Kind::file) return lseek(STDIN_FILENO, 0, SEEK_CUR) != offset_;
  // On older kernels, inotify does not see splice.
  return kind_ == Kind::stream &&
         (bytes_waiting(reads_.get()) > 0 || bytes_waiting(STDIN_FILENO) < bytes_waiting_);
}

}  // namespace perftally::tool
