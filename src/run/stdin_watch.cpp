#include "run/stdin_watch.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>

#include "os/descriptor.hpp"

namespace perftally::run {
namespace {

/// The first bytes that wait in a pipe or socket.
std::string peek() {
  std::string bytes(4096, '\0');
  ssize_t size = recv(STDIN_FILENO, bytes.data(), bytes.size(), MSG_PEEK | MSG_DONTWAIT);
  std::array<int, 2> ends{};
  if (size < 0 && pipe2(ends.data(), O_CLOEXEC) == 0) {
    const os::Descriptor copy{ends[0]};
    const os::Descriptor into{ends[1]};
    size = tee(STDIN_FILENO, into.get(), bytes.size(), SPLICE_F_NONBLOCK);
    if (size > 0) size = read(copy.get(), bytes.data(), bytes.size());
  }
  bytes.resize(size > 0 ? static_cast<std::size_t>(size) : 0);
  return bytes;
}

bool writer_has_left(int wait_ms) {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN | POLLRDHUP};
  return poll(&input, 1, wait_ms) == 1 && (input.revents & (POLLHUP | POLLRDHUP)) != 0;
}

}  // namespace

StdinWatch::StdinWatch() {
  struct stat status {};
  if (fstat(STDIN_FILENO, &status) != 0) return;
  if (S_ISREG(status.st_mode) || S_ISBLK(status.st_mode)) {
    kind_ = Kind::file;
    offset_ = lseek(STDIN_FILENO, 0, SEEK_CUR);
  } else if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) {
    kind_ = Kind::stream;
    // The shell starts the writer beside us, so give it a moment.
    const bool left = writer_has_left(100);
    waiting_ = peek();
    at_end_ = left && waiting_.empty();
  }
}

bool StdinWatch::consumed() const {
  if (kind_ == Kind::file) return lseek(STDIN_FILENO, 0, SEEK_CUR) != offset_;
  if (kind_ == Kind::harmless || at_end_) return false;
  const bool left = writer_has_left(0);
  const std::string waiting = peek();
  // A late writer that has come and gone leaves nothing behind only if the run read it.
  return !waiting.starts_with(waiting_) || (waiting.empty() && left);
}

}  // namespace perftally::run
