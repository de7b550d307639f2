#include "perfdata/reading/record_stream.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "perfdata/layout.hpp"

namespace perftally::perfdata {
namespace {

constexpr std::size_t header_size = sizeof(perf_event_header);
/// Twice the largest record, and small enough to stay in the CPU's cache.
constexpr std::size_t buffer_size = std::size_t{128} << 10;

/// There is room here for types that are yet to be invented.
bool is_plausible(std::uint32_t type) {
  return (type > 0 && type < 256) || type / 256 == tool_record::first_of_simpleperf / 256;
}

bool is_compressed(std::uint32_t type) {
  return type == tool_record::compressed || type == tool_record::compressed2;
}

/// No recorder compresses these, and in a bomb they would cost memory or stack.
bool may_be_compressed(std::uint32_t type) {
  return !is_compressed(type) && type != tool_record::attributes && type != tool_record::feature &&
         type != tool_record::build_id;
}

Error nonsense(Place place, std::string_view bytes, ByteOrder order) {
  Fields header{bytes, order};
  const std::uint32_t type = header.u32();
  return damaged(place,
                 fmt::format("no record has type {} and size {}", type, header.skip(2).u16()));
}

}  // namespace

void Splitter::drop_unwanted() {
  const std::size_t size = std::min<std::uint64_t>(unwanted, end_ - begin_);
  begin_ += size;
  unwanted -= size;
}

Splitter::Found Splitter::take(Record& record) {
  if (unwanted != 0) drop_unwanted();
  if (held().size() < header_size) return Found::too_little;
  Fields fields{held(), order_};
  record.type = fields.u32();
  record.misc = fields.u16();
  std::size_t size = fields.u16();
  // simpleperf's own records have the upper half of their size in place of the flags.
  const std::size_t oversize = record.type >= tool_record::first_of_simpleperf && record.misc != 0
                                   ? (std::size_t{record.misc} << 16) + size - header_size
                                   : 0;
  if (oversize != 0) size = header_size;
  if (size < header_size || !is_plausible(record.type)) return Found::nonsense;
  record.body = fields.take(size - header_size);
  if (fields.overrun()) return Found::too_little;

  begin_ += size;
  unwanted = oversize;
  if (record.type == tool_record::auxtrace) unwanted = Fields{record.body, order_}.u64();
  if (record.type == tool_record::tracing_data) unwanted = Fields{record.body, order_}.u32();
  return Found::record;
}

std::span<char> Splitter::room() {
  if (!bytes_) bytes_ = std::make_unique_for_overwrite<char[]>(buffer_size);
  std::memmove(bytes_.get(), bytes_.get() + begin_, end_ - begin_);
  end_ -= begin_;
  begin_ = 0;
  return {bytes_.get() + end_, buffer_size - end_};
}

RecordStream::RecordStream(Input& input, Extent extent, ByteOrder order)
    : input_(&input),
      extent_(extent),
      order_(order),
      offset_(extent.start),
      plain_(order),
      unpacked_(order) {}

Result<bool> RecordStream::next(Record& record) {
  while (true) {
    if (unpacking_) {
      if (auto found = next_unpacked(record); !found || *found) return found;
    }
    if (ended_) break;
    const Splitter::Found found = plain_.take(record);
    if (found == Splitter::Found::record) {
      last_ = record.place = input_->place(here().offset - record.body.size() - header_size);
      if (!is_compressed(record.type)) return true;
      PERFTALLY_TRY(start_unpacking(record, true));
    } else if (found == Splitter::Found::too_little) {
      PERFTALLY_TRY(read_more());
    } else {
      PERFTALLY_TRY(end_at_nonsense());
    }
  }
  if (!torn_ && (!unpacked_.held().empty() || unpacked_.unwanted != 0)) torn_ = unpacker_.place();
  return false;
}

Result<bool> RecordStream::next_unpacked(Record& record) {
  while (unpacking_) {
    const Splitter::Found found = unpacked_.take(record);
    record.place = unpacker_.place();
    if (found == Splitter::Found::nonsense) return nonsense(record.place, unpacked_.held(), order_);
    if (found == Splitter::Found::record) {
      if (may_be_compressed(record.type)) return true;
      return damaged(record.place,
                     fmt::format("a compressed record holds one of type {}", record.type));
    }
    const auto size = unpacker_.unpack(unpacked_.room());
    PERFTALLY_TRY(size);
    unpacked_.filled(*size);
    unpacking_ = *size != 0;
  }
  return false;
}

Result<void> RecordStream::start_unpacking(const Record& record, bool whole) {
  Fields fields{record.body, order_};
  // The second form is padded, so it says how much of it counts.
  const std::uint64_t size =
      record.type == tool_record::compressed2 ? fields.u64() : record.body.size();
  if (whole && (fields.overrun() || size > fields.rest().size())) {
    return damaged(record.place, "a compressed record is shorter than it says");
  }
  unpacking_ = true;
  return unpacker_.feed(fields.rest().substr(0, size), record.place);
}

Result<void> RecordStream::read_more() {
  const std::uint64_t end = extent_.end.value_or(input_->size().value_or(UINT64_MAX));
  if (input_->size()) {
    const std::uint64_t jump = std::min(plain_.unwanted, end - std::min(offset_, end));
    offset_ += jump;
    plain_.unwanted -= jump;
  }
  if (offset_ >= end) return end_with_rest();
  const std::span<char> room = plain_.room();
  const auto size = input_->read_some(offset_, room.first(std::min(room.size(), end - offset_)));
  PERFTALLY_TRY(size);
  offset_ += *size;
  plain_.filled(*size);
  return *size == 0 ? end_with_rest() : Result<void>{};
}

/// Where the header gives no end, two things may follow the records that are no damage.
Result<void> RecordStream::end_at_nonsense() {
  const Error error = nonsense(here(), plain_.held(), order_);
  if (extent_.end) return error;
  torn_ = here();
  ended_ = true;
  // One is the table of features, whose first word is an offset: perf writes it before the size.
  constexpr std::uint64_t largest_table = 4096;
  const std::uint64_t word = Fields{plain_.held(), order_}.u64();
  if (extent_.before_features && word > 100 && word <= torn_->offset + largest_table) return {};
  // The other is zeros, which a file system may give after a crash for what it had not written.
  for (std::string_view rest = plain_.held(); !rest.empty(); offset_ += rest.size()) {
    if (rest.find_first_not_of('\0') != std::string_view::npos) return error;
    plain_.clear();
    const std::span<char> room = plain_.room();
    const auto size = input_->read_some(offset_, room);
    PERFTALLY_TRY(size);
    rest = {room.data(), *size};
  }
  return {};
}

Result<void> RecordStream::end_with_rest() {
  ended_ = true;
  const bool at_promised_end = offset_ == extent_.end;
  if (plain_.held().empty() && plain_.unwanted == 0 && (at_promised_end || !extent_.end)) return {};
  torn_ = plain_.unwanted != 0 ? last_ : here();
  if (at_promised_end) return damaged(*torn_, "a record reaches beyond the end of the data");
  // The first blocks of a torn chunk are as good as any.
  Fields rest{plain_.held(), order_};
  const Record torn{.type = rest.u32(), .body = rest.skip(4).rest(), .place = *torn_};
  return is_compressed(torn.type) ? start_unpacking(torn, false) : Result<void>{};
}

}  // namespace perftally::perfdata
