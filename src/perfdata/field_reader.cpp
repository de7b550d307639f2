#include "perfdata/field_reader.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace perftally::perfdata {

Error damaged(FilePosition position, std::string_view why) {
  return {Errc::invalid_argument,
          fmt::format("{} is damaged at offset {}: {}", *position.file, position.offset, why),
          "copy it again from where it was recorded, or record again"};
}

Error beyond_limit(FilePosition position, std::size_t limit, std::string_view of_what) {
  return {Errc::invalid_argument,
          fmt::format("{} is damaged or too large at offset {}: it has more than {} {}",
                      *position.file, position.offset, group_digits(limit), of_what),
          "copy it again from where it was recorded, or record less at a time"};
}

std::uint64_t mirror_bit_fields(std::uint64_t word, std::span<const int> widths) {
  std::uint64_t mirrored = 0;
  std::size_t field = 0;
  for (int used = 0; used < 64; ++field) {
    const int width = field < widths.size() ? widths[field] : 1;
    mirrored |= (word << used >> (64 - width)) << used;
    used += width;
  }
  return mirrored;
}

}  // namespace perftally::perfdata
