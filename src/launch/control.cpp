#include "launch/control.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <climits>

#include "base/text.hpp"

namespace perftally::tool {
namespace {

Result<os::Descriptor> open_fifo(const std::string& path) {
  const std::string fix = fmt::format("make it with `mkfifo {}`", path);
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && !S_ISFIFO(status.st_mode)) {
    return Error{Errc::invalid_argument, fmt::format("--control: {} is not a FIFO", path), fix};
  }
  // With O_RDWR, open does not wait for a writer, and reads see no end of file when one leaves.
  os::Descriptor fifo{::open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC)};
  if (const int cause = errno; !fifo) {
    return system_error(cause, fmt::format("--control: cannot open {}", path), fix);
  }
  return fifo;
}

Result<os::Descriptor> duplicate(std::string_view number) {
  const auto fd = parse_unsigned(number, 10);
  // All our own descriptors are close-on-exec, and an inherited descriptor never is.
  if (fd && *fd <= INT_MAX && fcntl(static_cast<int>(*fd), F_GETFD) == 0) {
    return os::Descriptor{fcntl(static_cast<int>(*fd), F_DUPFD_CLOEXEC, 3)};
  }
  return Error{Errc::invalid_argument,
               fmt::format("--control: '{}' is not an open file descriptor", number),
               "open it first, as with `exec 10<>ctl.fifo`"};
}

bool ready(int fd, short event) {
  pollfd one{.fd = fd, .events = event};
  return poll(&one, 1, 0) == 1;
}

}  // namespace

Result<ControlChannel> ControlChannel::open(std::string_view specification) {
  const bool fifos = specification.starts_with("fifo:");
  const auto ends = split(specification.substr(specification.find(':') + 1), ',');
  if ((!fifos && !specification.starts_with("fd:")) || ends.size() > 2 || ends.front().empty() ||
      (ends.size() == 2 && ends.front() == ends.back())) {
    return Error{Errc::invalid_argument, fmt::format("--control: cannot use '{}'", specification),
                 "write fifo:CTL[,ACK] or fd:CTL[,ACK], with two different ends"};
  }
  ControlChannel control;
  for (std::size_t end = 0; end < ends.size(); ++end) {
    auto opened = fifos ? open_fifo(std::string{ends[end]}) : duplicate(ends[end]);
    PERFTALLY_TRY(opened);
    (end == 0 ? control.commands_ : control.acknowledgements_) = std::move(*opened);
  }
  return control;
}

void ControlChannel::obey(const std::function<void(bool on)>& set_counting) {
  if (!commands_ || !ready(commands_.get(), POLLIN)) return;
  receive();
  while (const auto command = next()) {
    if (*command == "enable" || *command == "disable") {
      set_counting(*command == "enable");
    } else if (*command != "ping" && !ignored_) {
      ignored_ = command->substr(0, 40);
    }
    acknowledge();
  }
}

void ControlChannel::receive() {
  // Writes of up to this size arrive whole, so a command needs no line end.
  std::array<char, PIPE_BUF> block;
  const ssize_t size = read(commands_.get(), block.data(), block.size());
  if (size > 0) received_.append(block.data(), static_cast<std::size_t>(size));
  if (size == 0 || (size < 0 && errno != EAGAIN)) commands_.reset();
  if (size != std::ssize(block)) received_ += '\n';
}

std::optional<std::string> ControlChannel::next() {
  for (;;) {
    const std::size_t end = received_.find_first_of(std::string_view{"\n\0", 2});
    if (end == std::string::npos) return std::nullopt;
    std::string command{trim(std::string_view{received_}.substr(0, end))};
    received_.erase(0, end + 1);
    if (!command.empty()) return command;
  }
}

void ControlChannel::acknowledge() {
  // The NUL is sent too, as perf sends it: programs written for perf read five bytes.
  constexpr char ack[] = "ack\n";
  if (acknowledgements_ && ready(acknowledgements_.get(), POLLOUT)) {
    [[maybe_unused]] const ssize_t sent = write(acknowledgements_.get(), ack, sizeof ack);
  }
}

}  // namespace perftally::tool
