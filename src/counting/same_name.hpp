// Compares the names of events and regions on hot paths.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace perftally::counting {

/// The same as `a == b`. For a short name, a call of memcmp would cost more than the comparison.
[[gnu::always_inline]] inline bool same_name(std::string_view a, std::string_view b) {
  const auto same_at = [&]<class Word>(Word, std::size_t offset) {
    return std::memcmp(a.data() + offset, b.data() + offset, sizeof(Word)) == 0;
  };
  const std::size_t size = a.size();
  if (size != b.size()) return false;
  if (size >= 8) {
    for (std::size_t offset = 0; offset < size - 8; offset += 8) {
      if (!same_at(std::uint64_t{}, offset)) return false;
    }
    return same_at(std::uint64_t{}, size - 8);
  }
  if (size >= 4) return same_at(std::uint32_t{}, 0) && same_at(std::uint32_t{}, size - 4);
  return size == 0 || (a[0] == b[0] && a[size / 2] == b[size / 2] && a[size - 1] == b[size - 1]);
}

}  // namespace perftally::counting
