#include "os/files/file_tree.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include "base/text.hpp"
#include "os/descriptor.hpp"

namespace perftally::os {

std::optional<std::string> FileTree::read(std::string_view path) const {
  const auto text = read_file(locate(path));
  if (!text) return std::nullopt;
  return std::string{trim(*text)};
}

std::optional<std::string> FileTree::read_start(std::string_view path, std::size_t size) const {
  const Descriptor file{open(locate(path).c_str(), O_RDONLY | O_CLOEXEC)};
  std::string text(size, '\0');
  const ssize_t got = TEMP_FAILURE_RETRY(::read(file.get(), text.data(), size));
  if (got < 0) return std::nullopt;
  text.resize(static_cast<std::size_t>(got));
  return text;
}

std::optional<std::int64_t> FileTree::read_integer(std::string_view path) const {
  const auto text = read(path);
  return text ? parse_signed(*text) : std::nullopt;
}

std::vector<std::string> FileTree::list(std::string_view path) const {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> directory{opendir(locate(path).c_str()), closedir};
  if (!directory) return names;
  while (const dirent* entry = readdir(directory.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  std::ranges::sort(names);
  return names;
}

bool FileTree::exists(std::string_view path) const {
  return access(locate(path).c_str(), F_OK) == 0;
}

Result<std::string> read_file(const std::string& path, std::size_t limit) {
  const auto failure = [&] {
    const int cause = errno;
    return system_error(cause, fmt::format("cannot read {}", path),
                        "name a file that you may read");
  };
  const Descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!file) return failure();

  const auto too_large = [&] {
    return Error{.code = Errc::invalid_argument,
                 .cause = fmt::format("{} is larger than the limit of {}", path, byte_size(limit)),
                 .fix = "check that it is the right file"};
  };
  std::string text;
  // Pipes have no size, and the kernel's files give 0 or a page whatever they hold.
  constexpr off_t largest_page = 64 << 10;
  if (struct stat status{}; fstat(file.get(), &status) == 0 && status.st_size > largest_page) {
    if (static_cast<std::size_t>(status.st_size) > limit) return too_large();
    text.reserve(static_cast<std::size_t>(status.st_size));
  }
  std::array<char, 16384> block;
  for (;;) {
    const ssize_t size = TEMP_FAILURE_RETRY(::read(file.get(), block.data(), block.size()));
    if (size < 0) return failure();
    if (size == 0) return text;
    if (text.size() + static_cast<std::size_t>(size) > limit) return too_large();
    text.append(block.data(), static_cast<std::size_t>(size));
  }
}

std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
}

Result<std::string> read_text(const std::string& path, std::size_t limit) {
  auto text = read_file(path, limit);
  PERFTALLY_TRY(text);
  if (text->substr(0, 4).find_first_of({'\0', '\xff'}) != std::string::npos) {
    return Error{Errc::invalid_argument, fmt::format("{} is not in UTF-8", path),
                 "if it is UTF-16, convert it: iconv -f UTF-16 -t UTF-8"};
  }
  char* kept = text->data();
  char previous = 0;
  for (const char c : without_byte_order_mark(*text)) {
    if (c != '\n' || previous != '\r') *kept++ = c == '\r' ? '\n' : c;
    previous = c;
  }
  text->resize(static_cast<std::size_t>(kept - text->data()));
  return text;
}

}  // namespace perftally::os
