// Helpers for paths and other C strings, which need no libc.
#pragma once

#include <cstddef>
#include <cstdint>

namespace perftally::translator {

inline constexpr std::size_t path_size = 4096;

/// The rest of `text` after `prefix`. Null if `text` is null, or does not start with `prefix`.
inline const char* after(const char* text, const char* prefix) {
  if (text == nullptr) return nullptr;
  for (; *prefix != 0; ++prefix, ++text) {
    if (*text != *prefix) return nullptr;
  }
  return text;
}

inline bool same(const char* text, const char* other) {
  const char* rest = after(text, other);
  return rest != nullptr && *rest == 0;
}

inline const char* base_name(const char* path) {
  const char* name = path;
  for (; *path != 0; ++path) {
    if (*path == '/') name = path + 1;
  }
  return name;
}

/// Reads digits in base 10 or 16, and moves `text` past them.
inline std::uint64_t take_number(const char*& text, unsigned base) {
  for (std::uint64_t value = 0;; ++text) {
    const bool letter = base == 16 && *text >= 'a' && *text <= 'f';
    if (!letter && (*text < '0' || *text > '9')) return value;
    value = value * base + static_cast<unsigned>(letter ? *text - 'a' + 10 : *text - '0');
  }
}

struct Hex {
  std::uint64_t value;
};

/// Fills an array, keeps it terminated, and drops what does not fit.
class TextWriter {
 public:
  template <std::size_t Size>
  explicit TextWriter(char (&buffer)[Size]) : at_{buffer}, last_{buffer + Size - 1} {
    *at_ = 0;
  }

  TextWriter& operator<<(const char* text) {
    while (*text != 0 && at_ != last_) *at_++ = *text++;
    *at_ = 0;
    return *this;
  }

  TextWriter& operator<<(long number) { return write(static_cast<std::uint64_t>(number), 10); }
  TextWriter& operator<<(Hex number) { return write(number.value, 16); }

 private:
  TextWriter& write(std::uint64_t number, unsigned base) {
    char digits[24] = {};
    char* first = digits + sizeof digits - 1;
    do {
      *--first = "0123456789abcdef"[number % base];
    } while ((number /= base) != 0);
    return *this << first;
  }

  char* at_;
  char* last_;
};

}  // namespace perftally::translator
