// Defines a raw perf.data record, and a bounds-checked reader of fields in either byte order.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace perftally::perfdata {

/// perftally itself runs only on little-endian machines.
enum class ByteOrder { little, big };

/// Where a record is, for error messages. A decompressed record uses the compressed data's offset.
struct FilePosition {
  const std::string* file = nullptr;
  std::uint64_t offset = 0;
};

Error damaged(FilePosition position, std::string_view why);
Error beyond_limit(FilePosition position, std::size_t limit, std::string_view of_what);

struct Record {
  std::uint32_t type = 0;
  std::uint16_t misc = 0;
  std::string_view body;  ///< The bytes after the header.
  FilePosition position;
};

/// Reads fields in sequence. Past the end it returns zeros and empty strings, and sets overrun().
class FieldReader {
 public:
  FieldReader(std::string_view bytes, ByteOrder order) : rest_(bytes), order_(order) {}

  [[nodiscard]] bool overrun() const { return overrun_; }
  [[nodiscard]] std::string_view rest() const { return rest_; }

  std::string_view take(std::uint64_t size) {
    if (size > rest_.size()) {
      overrun_ = true;
      rest_ = {};
      return {};
    }
    const std::string_view taken{rest_.data(), size};
    rest_.remove_prefix(size);
    return taken;
  }
  FieldReader& skip(std::uint64_t size) { return take(size), *this; }

  std::uint8_t u8() { return number<std::uint8_t>(); }
  std::uint16_t u16() { return number<std::uint16_t>(); }
  std::uint32_t u32() { return number<std::uint32_t>(); }
  std::uint64_t u64() { return number<std::uint64_t>(); }
  std::int32_t i32() { return static_cast<std::int32_t>(u32()); }
  std::uint64_t word(std::size_t size) { return size == 4 ? u32() : u64(); }

  /// Reads a zero-terminated string.
  std::string_view text() {
    const std::string_view taken = take(rest_.find('\0'));
    take(1);
    return taken;
  }
  /// Reads a 32-bit size, and then a string that is padded with zeros to that size.
  std::string_view sized_string() {
    const std::string_view room = take(u32());
    return room.substr(0, room.find('\0'));
  }

 private:
  template <class T>
  T number() {
    std::uint64_t value = 0;
    const std::string_view bytes = take(sizeof(T));
    if (!bytes.empty()) std::memcpy(&value, bytes.data(), sizeof(T));
    if (order_ == ByteOrder::big) value = __builtin_bswap64(value) >> (64 - 8 * sizeof(T));
    return static_cast<T>(value);
  }

  std::string_view rest_;
  ByteOrder order_;
  bool overrun_ = false;
};

/// Converts a word of bit fields from a big-endian compiler's layout, which starts at the top bit,
/// to ours. `widths` lists the first fields; all later fields are taken to be one bit wide.
std::uint64_t mirror_bit_fields(std::uint64_t word, std::span<const int> widths);

}  // namespace perftally::perfdata
