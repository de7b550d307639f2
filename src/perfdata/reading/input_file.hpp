// The bytes of a file, a pipe or memory. Files are read and not mapped: mapped pages would count
// as our memory, and a file that shrank would end us with SIGBUS.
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

  /// Fit for a message.
  [[nodiscard]] const std::string& name() const { return name_; }
  /// Valid until the input is moved.
  [[nodiscard]] FilePosition position(std::uint64_t offset) const { return {&name_, offset}; }
  /// Empty for a pipe, which can be read only in order.
  [[nodiscard]] std::optional<std::uint64_t> size() const { return size_; }
  /// Empty unless it was opened as a file.
  [[nodiscard]] std::optional<std::time_t> written() const { return written_; }

  /// At least one byte, or none at the end.
  Result<std::size_t> read_some(std::uint64_t offset, std::span<char> into);
  /// Fewer than `size` bytes only at the end.
  Result<std::string> read(std::uint64_t offset, std::size_t size);
  /// Turns a pipe into a temporary file. `start` is what has been read of it.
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
