// Read access to /sys and /proc, or to a copy of them under another root.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace perftally::os {

/// Paths are absolute, as on the machine that the tree describes.
class FileTree {
 public:
  FileTree() = default;
  explicit FileTree(std::string root) : root_(std::move(root)) {}

  /// The file's text without the white space around it.
  [[nodiscard]] std::optional<std::string> read(std::string_view path) const;
  /// What one read of at most `size` bytes gives.
  [[nodiscard]] std::optional<std::string> read_start(std::string_view path,
                                                      std::size_t size) const;
  [[nodiscard]] std::optional<std::int64_t> read_integer(std::string_view path) const;
  /// The names in a directory, sorted. Empty when it cannot be read.
  [[nodiscard]] std::vector<std::string> list(std::string_view path) const;
  [[nodiscard]] bool exists(std::string_view path) const;
  /// Where `path` really is.
  [[nodiscard]] std::string locate(std::string_view path) const {
    return root_ + std::string{path};
  }

 private:
  std::string root_;
};

/// The whole of a file or pipe. More than `limit` bytes is an error that names the limit.
Result<std::string> read_file(const std::string& path, std::size_t limit = std::size_t{64} << 20);

/// The same for a text in UTF-8 that a user brings: without a byte-order mark, and with "\n" at
/// the ends of its lines.
Result<std::string> read_text(const std::string& path, std::size_t limit);

}  // namespace perftally::os
