#include "commands/compare/running/hidden_output.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "base/text.hpp"
#include "os/files/output_file.hpp"

namespace perftally::tool {
namespace {

/// The largest pipe that Linux allows by default. With it, a writer seldom has to wait for us.
constexpr int pipe_capacity = 1 << 20;

/// Parses a size such as "80x24".
winsize window_of(std::string_view size) {
  const auto number = [](std::string_view text) {
    return static_cast<unsigned short>(parse_unsigned(text, 10).value_or(0));
  };
  const auto parts = split(size, 'x');
  return {.ws_row = number(parts.back()), .ws_col = number(parts.front())};
}

}  // namespace

/// Sets errno on failure.
bool HiddenOutput::open_sink(Sink& sink, const std::string& terminal_size) {
  if (sink.kind == StreamKind::null) {
    sink.writer = os::Descriptor{::open("/dev/null", O_WRONLY | O_CLOEXEC)};
  } else if (sink.kind == StreamKind::file) {
    // Prefer this directory's file system, where the baseline's output probably went: `cat` uses
    // different system calls to copy within one file system.
    sink.writer = os::Descriptor{::open(".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)};
    if (!sink.writer) sink.writer = os::Descriptor{memfd_create("output", MFD_CLOEXEC)};
  } else if (sink.kind == StreamKind::terminal) {
    constexpr int mode = O_RDWR | O_NOCTTY | O_CLOEXEC;
    sink.reader = os::Descriptor{posix_openpt(mode | O_NONBLOCK)};
    if (!sink.reader || unlockpt(sink.reader.get()) != 0) return false;
    const winsize window = window_of(terminal_size);
    ioctl(sink.reader.get(), TIOCSWINSZ, &window);
    sink.writer = os::Descriptor{ioctl(sink.reader.get(), TIOCGPTPEER, mode)};
  } else if (std::array<int, 2> ends{}; pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) == 0) {
    sink.reader = os::Descriptor{ends[0]};
    sink.writer = os::Descriptor{ends[1]};
    fcntl(ends[0], F_SETPIPE_SZ, pipe_capacity);
  }
  return static_cast<bool>(sink.writer);
}

Result<std::unique_ptr<HiddenOutput>> HiddenOutput::open(const OutputStreams& kinds, bool shown) {
  auto hidden = std::make_unique<HiddenOutput>();
  hidden->sinks_[0].kind = kinds.output;
  hidden->sinks_[1].kind = kinds.errors;
  for (Sink& sink : hidden->sinks_) {
    if (!open_sink(sink, kinds.terminal_size)) {
      const int cause = errno;
      return system_error(cause,
                          fmt::format("cannot open {} for the output", phrase_for(sink.kind)),
                          "save the baseline with its output in a pipe");
    }
    sink.tail.reserve(2 * tail_size);  // The thread must not allocate while we fork.
  }
  hidden->buffer_.resize(pipe_capacity);
  if (shown) hidden->shown_on_ = os::Descriptor{fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3)};
  PERFTALLY_TRY(hidden->reader_.start([self = hidden.get()] { self->take_until_stopped(); }));
  return hidden;
}

void HiddenOutput::reset() {
  const std::scoped_lock lock{mutex_};
  for (Sink& sink : sinks_) {
    fcntl(sink.writer.get(), F_SETFL, 0);  // A command may have left it non-blocking.
    if (sink.kind == StreamKind::file && ftruncate(sink.writer.get(), 0) == 0)
      sink.taken = lseek(sink.writer.get(), 0, SEEK_SET);
    sink.tail.clear();
  }
}

/// Reads the next bytes, and frees the disk blocks that were read before. The file keeps its size.
ssize_t HiddenOutput::read_file(Sink& sink) {
  struct stat status {};
  fstat(sink.writer.get(), &status);
  if (!shown_on_) sink.taken = std::max(sink.taken, status.st_size - off_t{tail_size});
  const ssize_t size = pread(sink.writer.get(), buffer_.data(), buffer_.size(), sink.taken);
  if (size > 0 && sink.taken > pipe_capacity)
    fallocate(sink.writer.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, sink.taken);
  sink.taken += std::max<ssize_t>(size, 0);
  return size;
}

/// Reads once from each stream. Returns the number of bytes read.
std::size_t HiddenOutput::take() {
  const std::scoped_lock lock{mutex_};
  std::size_t total = 0;
  for (Sink& sink : sinks_) {
    if (sink.kind == StreamKind::null) continue;
    const ssize_t size = sink.kind == StreamKind::file
                             ? read_file(sink)
                             : read(sink.reader.get(), buffer_.data(), buffer_.size());
    if (size <= 0) continue;
    const std::string_view text{buffer_.data(), static_cast<std::size_t>(size)};
    if (shown_on_) static_cast<void>(os::write_all(shown_on_.get(), text, "the output"));
    sink.tail += text.substr(text.size() - std::min(text.size(), tail_size));
    sink.tail.erase(0, sink.tail.size() - std::min(sink.tail.size(), tail_size));
    total += text.size();
  }
  return total;
}

void HiddenOutput::take_until_stopped() {
  const sched_param no_priority{};
  sched_setscheduler(0, SCHED_BATCH, &no_priority);  // Our waking must not preempt the command.
  const bool has_file = std::ranges::count(sinks_, StreamKind::file, &Sink::kind) > 0;
  std::array<pollfd, 3> sources{{{.fd = reader_.stop_descriptor(), .events = POLLIN},
                                 {.fd = sinks_[0].reader.get(), .events = POLLIN},
                                 {.fd = sinks_[1].reader.get(), .events = POLLIN}}};
  constexpr std::size_t trickle = 1024;
  while (sources[0].revents == 0) {
    const bool flows = take() >= trickle;
    // Let small writes gather, or each of them would have to wake us.
    if (!flows) poll(sources.data(), 1, 1);
    const int patience_ms = has_file ? 10 : -1;
    poll(sources.data(), sources.size(), flows ? 0 : patience_ms);
  }
}

std::string HiddenOutput::finish_run() {
  // Bounded, since a process that was left running may write for ever.
  for (int reads = 0; reads < 1000 && take() > 0; ++reads) continue;
  const std::scoped_lock lock{mutex_};
  return sinks_[1].tail;
}

}  // namespace perftally::tool
