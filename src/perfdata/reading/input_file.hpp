// Reads bytes from a file, a pipe or memory. Files are not mapped, because mapped pages would count
// towards our memory use, and a file that shrank would kill us with SIGBUS.
#pragma once

#include <cstdint>
#include <ctime>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "os/descriptor.hpp"
#include "perfdata/field_reader.hpp"

namespace perftally::perfdata {

class InputFile {
 public:
  /// "-" is standard input.
  static Result<InputFile> open(const std::string& path);
  explicit InputFile(std::string_view memory)
      : name_("the recording"), memory_(memory), size_(memory.size()) {}

  [[nodiscard]] const std::string& name() const { return name_; }
  /// The result points into this object, so it is valid until the object is moved.
  [[nodiscard]] FilePosition position(std::uint64_t offset) const { return {&name_, offset}; }
  /// Empty for a pipe, which can be read only in order.
  [[nodiscard]] std::optional<std::uint64_t> size() const { return size_; }
  /// The file's modification time. Empty for a pipe or memory.
  [[nodiscard]] std::optional<std::time_t> written() const { return written_; }

  /// Returns how many bytes were read: at least one, or 0 at the end of the input.
  Result<std::size_t> read_some(std::uint64_t offset, std::span<char> into);
  /// Returns fewer than `size` bytes only at the end of the input.
  Result<std::string> read(std::uint64_t offset, std::size_t size);
  /// Copies a pipe to a temporary file, to allow seeking. `start` is the part already read.
  Result<void> spool(std::string_view start);

 private:
  InputFile() = default;

  std::string name_;
  os::Descriptor file_;
  std::string_view memory_;
  std::optional<std::uint64_t> size_;
  std::optional<std::time_t> written_;
};

}  // namespace perftally::perfdata
