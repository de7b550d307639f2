// Reads the records of the log of accesses.
#pragma once

#include "translator/x86_64/instrumentation/logs.hpp"
#include "translator/x86_64/segments.hpp"

namespace perftally::translator {

inline bool is_in_user_space(Word record) { return static_cast<std::int64_t>(record << 8) >= 0; }
inline bool is_header(Word word) { return word >> 16 == AccessHeader::stamp >> 16; }
inline bool only_stores(Word record) { return record >> 56 == AccessRecord::only_stores; }

/// Drops AccessRecord::mark by loading from one byte earlier. That needs only a shift, which the
/// compiler merges with the caller's shift.
inline Address without_mark(const Word* record) {
  Word shifted = 0;
  __builtin_memcpy(&shifted, pointer<void>(address_of(record) - 1), sizeof shifted);
  return shifted >> 8;
}

/// Reads the records that have an AccessHeader.
class HeaderReader {
 public:
  HeaderReader(Thread& thread, Word line_bits) : thread_{thread}, line_bits_{line_bits} {}

  /// Calls `use(record, line)` for each line that is accessed. Returns the record's last word.
  template <class Use>
  const Word* read(const Word* record, Use use) {
    const AccessHeader header = AccessHeader::in(*record++);
    const auto touch = [&](Address first, Address last) {
      if (((first | last) >> 55) != 0) return;  // It will fault.
      const Word step = first <= last ? 1 : ~Word{0};
      for (Word line = first >> line_bits_;; line += step) {
        use(record, line);
        if (line == last >> line_bits_) break;
      }
    };
    const Address base = base_of(header.segment);
    const Address first = base + address_in(*record);
    if (header.form == AccessHeader::single) {
      touch(first, first);
      return record;
    }
    if (header.form == AccessHeader::run) {
      const Address end = base + address_in(record[1]);
      if (end != first) touch(first, end > first ? end - 1 : end + header.count);
      return record + 1;
    }
    for (unsigned lane = 0; lane < header.count; ++lane) {
      const auto* narrow = reinterpret_cast<const std::int32_t*>(record + 1);
      const Word index = header.wide_indices ? record[1 + lane] : static_cast<Word>(narrow[lane]);
      const Address address = first + (index << header.scale_bits);
      touch(address, address);
    }
    return record + AccessHeader::words_per_vector;
  }

 private:
  /// Sign-extends the address, because an offset from a segment base is often negative.
  static Address address_in(Word record) {
    return static_cast<Address>(static_cast<std::int64_t>(record << 8) >> 8);
  }

  Address base_of(Segment segment) {
    Address& base = segment_bases_[static_cast<int>(segment)];
    if (base == 0 && segment != Segment::flat) base = segment_base(thread_, segment);
    return base;
  }

  Thread& thread_;
  const Word line_bits_;
  Address segment_bases_[3] = {};
};

}  // namespace perftally::translator
