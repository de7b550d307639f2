#include "perfdata/reading/input_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "base/text.hpp"
#include "os/files/output_file.hpp"

namespace perftally::perfdata {

Result<InputFile> InputFile::open(const std::string& path) {
  InputFile input;
  const bool standard = path == "-";
  input.name_ = standard ? "standard input" : printable(path);
  input.file_ = os::Descriptor{standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                        : ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY)};
  struct stat status {};
  if (!input.file_ || fstat(input.file_.get(), &status) != 0) {
    const int cause = errno;
    return system_error(cause, "cannot open " + input.name_,
                        cause == EACCES ? "read it as the user who recorded it, or change its owner"
                                        : "name a file that perftally record or perf record wrote");
  }
  if (isatty(input.file_.get()) != 0) {
    return Error{Errc::invalid_argument, input.name_ + " is a terminal",
                 "pipe a recording into it, or name a file"};
  }
  if (S_ISREG(status.st_mode)) {
    input.size_ = static_cast<std::uint64_t>(status.st_size);
    input.written_ = status.st_mtime;
  }
  return input;
}

Result<std::size_t> InputFile::read_some(std::uint64_t offset, std::span<char> into) {
  if (size_ && offset >= *size_) return std::size_t{0};
  if (!file_) return memory_.copy(into.data(), into.size(), offset);
  while (true) {
    const ssize_t count =
        size_ ? pread(file_.get(), into.data(), into.size(), static_cast<off_t>(offset))
              : ::read(file_.get(), into.data(), into.size());
    if (count >= 0) return static_cast<std::size_t>(count);
    const int cause = errno;
    if (cause != EINTR && cause != EAGAIN) return system_error(cause, "cannot read " + name_);
    // Another process that shares the pipe may have made it non-blocking.
    pollfd readable{.fd = file_.get(), .events = POLLIN};
    poll(&readable, 1, -1);
  }
}

Result<std::string> InputFile::read(std::uint64_t offset, std::size_t size) {
  if (size_) size = std::min(size, *size_ - std::min(offset, *size_));
  std::string bytes(size, '\0');
  std::size_t filled = 0;
  while (filled < size) {
    const auto count = read_some(offset + filled, std::span{bytes}.subspan(filled));
    PERFTALLY_TRY(count);
    if (*count == 0) break;
    filled += *count;
  }
  bytes.resize(filled);
  return bytes;
}

Result<void> InputFile::spool(std::string_view start) {
  const char* chosen = std::getenv("TMPDIR");
  const std::string directory = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  const auto failure = [&](int cause) {
    return system_error(cause, fmt::format("cannot copy {} to {}", name_, printable(directory)),
                        "name the file itself, or set TMPDIR to a directory with room");
  };
  std::string path = directory + "/perftally-XXXXXX";
  os::Descriptor copy{mkostemp(path.data(), O_CLOEXEC)};
  if (!copy) return failure(errno);
  unlink(path.c_str());

  std::string buffer(std::size_t{1} << 16, '\0');
  std::uint64_t size = 0;
  for (std::string_view pending = start; !pending.empty();) {
    if (!os::write_all(copy.get(), pending, path)) return failure(errno);
    size += pending.size();
    const auto count = read_some(size, buffer);
    PERFTALLY_TRY(count);
    pending = {buffer.data(), *count};
  }
  file_ = std::move(copy);
  size_ = size;
  return {};
}

}  // namespace perftally::perfdata
