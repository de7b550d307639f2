// Reads files: /sys and /proc (or a copy of them under another root), and users' text files.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace perftally::os {

/// The root of a file system. Paths given to it are absolute, as on the machine it describes.
class FileTree {
 public:
  FileTree() = default;
  explicit FileTree(std::string root) : root_(std::move(root)) {}

  /// The file's text without the white space around it.
  [[nodiscard]] std::optional<std::string> read(std::string_view path) const;
  /// The result of a single read of at most `size` bytes.
  [[nodiscard]] std::optional<std::string> read_start(std::string_view path,
                                                      std::size_t size) const;
  [[nodiscard]] std::optional<std::int64_t> read_integer(std::string_view path) const;
  /// The names in a directory, sorted. Empty when it cannot be read.
  [[nodiscard]] std::vector<std::string> list(std::string_view path) const;
  [[nodiscard]] bool exists(std::string_view path) const;
  /// `path` with this tree's root in front.
  [[nodiscard]] std::string locate(std::string_view path) const {
    return root_ + std::string{path};
  }

 private:
  std::string root_;
};

/// Reads all of a file or pipe. More than `limit` bytes is an error that names the limit.
Result<std::string> read_file(const std::string& path, std::size_t limit = std::size_t{64} << 20);

/// Reads a user's UTF-8 text file. Drops a byte-order mark, turns CR LF and CR into "\n", and
/// refuses UTF-16. Every reader of users' text files goes through this function.
Result<std::string> read_text(const std::string& path, std::size_t limit);

/// Only code that reads just the start of a file needs this. read_text drops the mark itself.
std::string_view without_byte_order_mark(std::string_view text);

}  // namespace perftally::os
