#include "commands/record/backlog.hpp"

#include <poll.h>
#include <sys/epoll.h>

#include <cerrno>
#include <climits>

#include "os/files/output_file.hpp"
#include "perfdata/writing/writer_records.hpp"

namespace perftally::tool {

std::optional<PipeBacklog> PipeBacklog::create(int output, std::string name) {
  os::Descriptor room{epoll_create1(EPOLL_CLOEXEC)};
  epoll_event wanted{.events = EPOLLOUT | EPOLLET};
  // epoll refuses regular files and /dev/null, which are always ready.
  if (epoll_ctl(room.get(), EPOLL_CTL_ADD, output, &wanted) != 0) return {};
  return PipeBacklog{output, std::move(name), std::move(room)};
}

void PipeBacklog::add(std::string_view bytes, bool are_records) {
  if (bytes.empty()) return;
  batches_.push_back({std::string{bytes}, are_records});
  size_ += bytes.size();
}

/// Setting O_NONBLOCK would affect every process that shares the pipe. Instead, each write is
/// limited to PIPE_BUF, the size that poll() guarantees room for.
Result<void> PipeBacklog::send() {
  epoll_event seen{};
  epoll_wait(room_.get(), &seen, 1, 0);
  for (pollfd room{.fd = output_, .events = POLLOUT}; size_ > 0 && poll(&room, 1, 0) > 0;) {
    const std::string_view first = batches_.front().bytes;
    const std::string_view part = first.substr(sent_of_first_, PIPE_BUF);
    const ssize_t written = write(output_, part.data(), part.size());
    if (written < 0 && errno != EAGAIN && errno != EINTR) return os::cannot_write(errno, name_);
    if (written <= 0) break;
    size_ -= static_cast<std::size_t>(written);
    sent_of_first_ += static_cast<std::size_t>(written);
    if (sent_of_first_ < first.size()) continue;
    batches_.pop_front();
    sent_of_first_ = 0;
  }
  return {};
}

std::string PipeBacklog::unsent_records() const {
  std::string records;
  for (const Batch& batch : batches_) {
    if (!batch.are_records) continue;
    const std::string_view bytes = batch.bytes;
    const std::string_view sent = bytes.substr(0, &batch == &batches_.front() ? sent_of_first_ : 0);
    records += bytes.substr(perfdata::walk_records(sent, [](const auto&, std::string_view) {}));
  }
  return records;
}

}  // namespace perftally::tool
