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

/// Whether `type` could be a record type. The range is generous, to allow for future types.
bool is_plausible(std::uint32_t type) {
  return (type > 0 && type < 256) || type / 256 == tool_record::first_of_simpleperf / 256;
}

bool is_compressed(std::uint32_t type) {
  return type == tool_record::compressed || type == tool_record::compressed2;
}

/// No recorder compresses these types, and a crafted file could use them to exhaust memory.
bool may_be_compressed(std::uint32_t type) {
  return !is_compressed(type) && type != tool_record::attributes && type != tool_record::feature &&
         type != tool_record::build_id;
}

Error invalid(FilePosition position, std::string_view bytes, ByteOrder order) {
  FieldReader header{bytes, order};
  const std::uint32_t type = header.u32();
  return damaged(position,
                 fmt::format("no record has type {} and size {}", type, header.skip(2).u16()));
}

}  // namespace

void RecordBuffer::skip_payload() {
  const std::size_t size = std::min<std::uint64_t>(bytes_to_skip, end_ - begin_);
  begin_ += size;
  bytes_to_skip -= size;
}

RecordBuffer::Found RecordBuffer::take(Record& record) {
  if (bytes_to_skip != 0) skip_payload();
  if (buffered().size() < header_size) return Found::incomplete;
  FieldReader fields{buffered(), order_};
  record.type = fields.u32();
  record.misc = fields.u16();
  std::size_t size = fields.u16();
  // simpleperf's own records store the upper half of their size in the misc field.
  const std::size_t oversize = record.type >= tool_record::first_of_simpleperf && record.misc != 0
                                   ? (std::size_t{record.misc} << 16) + size - header_size
                                   : 0;
  if (oversize != 0) size = header_size;
  if (size < header_size || !is_plausible(record.type)) return Found::invalid;
  record.body = fields.take(size - header_size);
  if (fields.overrun()) return Found::incomplete;

  begin_ += size;
  bytes_to_skip = oversize;
  if (record.type == tool_record::auxtrace) bytes_to_skip = FieldReader{record.body, order_}.u64();
  if (record.type == tool_record::tracing_data)
    bytes_to_skip = FieldReader{record.body, order_}.u32();
  return Found::record;
}

std::span<char> RecordBuffer::free_space() {
  if (!bytes_) bytes_ = std::make_unique_for_overwrite<char[]>(buffer_size);
  std::memmove(bytes_.get(), bytes_.get() + begin_, end_ - begin_);
  end_ -= begin_;
  begin_ = 0;
  return {bytes_.get() + end_, buffer_size - end_};
}

Result<bool> RecordStream::next(Record& record) {
  while (true) {
    if (decompressing_) {
      if (auto found = next_decompressed(record); !found || *found) return found;
    }
    if (ended_) break;
    const RecordBuffer::Found found = plain_.take(record);
    if (found == RecordBuffer::Found::record) {
      last_ = record.position = input_->position(here().offset - record.body.size() - header_size);
      if (!is_compressed(record.type)) return true;
      PERFTALLY_TRY(start_decompressing(record, true));
    } else if (found == RecordBuffer::Found::incomplete) {
      PERFTALLY_TRY(read_more());
    } else {
      PERFTALLY_TRY(end_at_invalid_header());
    }
  }
  if (!partial_ && (!decompressed_.buffered().empty() || decompressed_.bytes_to_skip != 0))
    partial_ = decompressor_.position();
  return false;
}

Result<bool> RecordStream::next_decompressed(Record& record) {
  while (decompressing_) {
    const RecordBuffer::Found found = decompressed_.take(record);
    record.position = decompressor_.position();
    if (found == RecordBuffer::Found::invalid)
      return invalid(record.position, decompressed_.buffered(), order_);
    if (found == RecordBuffer::Found::record) {
      if (may_be_compressed(record.type)) return true;
      return damaged(record.position,
                     fmt::format("a compressed record holds one of type {}", record.type));
    }
    const auto size = decompressor_.decompress(decompressed_.free_space());
    PERFTALLY_TRY(size);
    decompressed_.filled(*size);
    decompressing_ = *size != 0;
  }
  return false;
}

Result<void> RecordStream::start_decompressing(const Record& record, bool whole) {
  FieldReader fields{record.body, order_};
  // COMPRESSED2 is padded, so it starts with the size of its payload.
  const std::uint64_t size =
      record.type == tool_record::compressed2 ? fields.u64() : record.body.size();
  if (whole && (fields.overrun() || size > fields.rest().size())) {
    return damaged(record.position, "a compressed record is shorter than it says");
  }
  decompressing_ = true;
  return decompressor_.feed(fields.rest().substr(0, size), record.position);
}

Result<void> RecordStream::read_more() {
  const std::uint64_t end = range_.end.value_or(input_->size().value_or(UINT64_MAX));
  if (input_->size()) {
    const std::uint64_t jump = std::min(plain_.bytes_to_skip, end - std::min(offset_, end));
    offset_ += jump;
    plain_.bytes_to_skip -= jump;
  }
  if (offset_ >= end) return end_with_rest();
  const std::span<char> free_space = plain_.free_space();
  const auto size =
      input_->read_some(offset_, free_space.first(std::min(free_space.size(), end - offset_)));
  PERFTALLY_TRY(size);
  offset_ += *size;
  plain_.filled(*size);
  return *size == 0 ? end_with_rest() : Result<void>{};
}

/// If the file's header gives no end for the records, two things may validly follow them.
Result<void> RecordStream::end_at_invalid_header() {
  const Error error = invalid(here(), plain_.buffered(), order_);
  if (range_.end) return error;
  partial_ = here();
  ended_ = true;
  // One is the feature table, which starts with an offset. perf writes it before the data's size.
  constexpr std::uint64_t largest_table = 4096;
  const std::uint64_t word = FieldReader{plain_.buffered(), order_}.u64();
  if (range_.before_features && word > 100 && word <= partial_->offset + largest_table) return {};
  // The other is zeros, which a file system may return for unwritten blocks after a crash.
  for (std::string_view rest = plain_.buffered(); !rest.empty(); offset_ += rest.size()) {
    if (rest.find_first_not_of('\0') != std::string_view::npos) return error;
    plain_.clear();
    const std::span<char> free_space = plain_.free_space();
    const auto size = input_->read_some(offset_, free_space);
    PERFTALLY_TRY(size);
    rest = {free_space.data(), *size};
  }
  return {};
}

Result<void> RecordStream::end_with_rest() {
  ended_ = true;
  const bool at_promised_end = offset_ == range_.end;
  if (plain_.buffered().empty() && plain_.bytes_to_skip == 0 && (at_promised_end || !range_.end))
    return {};
  partial_ = plain_.bytes_to_skip != 0 ? last_ : here();
  if (at_promised_end) return damaged(*partial_, "a record reaches beyond the end of the data");
  // The complete zstd blocks at the start of a cut-off record can still be decompressed.
  FieldReader rest{plain_.buffered(), order_};
  const Record partial{.type = rest.u32(), .body = rest.skip(4).rest(), .position = *partial_};
  return is_compressed(partial.type) ? start_decompressing(partial, false) : Result<void>{};
}

}  // namespace perftally::perfdata
