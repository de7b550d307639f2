// Splits the data section of one file into records, and decompresses compressed records.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "base/result.hpp"
#include "perfdata/field_reader.hpp"
#include "perfdata/reading/decompressor.hpp"
#include "perfdata/reading/input_file.hpp"

namespace perftally::perfdata {

/// The range of a file's bytes that holds its records.
struct RecordRange {
  std::uint64_t start = 0;
  /// Empty if the records continue to the end of the input, which may be inside a record.
  std::optional<std::uint64_t> end;
  bool before_features = false;  ///< A feature table may follow the records.
};

/// Accepts bytes in portions of any size, and hands out whole records.
class RecordBuffer {
 public:
  enum class Found { record, incomplete, invalid };

  explicit RecordBuffer(ByteOrder order) : order_(order) {}

  /// Sets all of `record` except its position. The body is valid until free_space() is called.
  Found take(Record& record);
  std::span<char> free_space();
  void filled(std::size_t size) { end_ += size; }
  void clear() { begin_ = end_; }

  [[nodiscard]] std::string_view buffered() const { return {bytes_.get() + begin_, end_ - begin_}; }
  /// The bytes left of a payload that follows its record and that we ignore, such as AUX data.
  std::uint64_t bytes_to_skip = 0;

 private:
  void skip_payload();

  ByteOrder order_;
  std::unique_ptr<char[]> bytes_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

class RecordStream {
 public:
  /// `input` must outlive the stream.
  RecordStream(InputFile& input, RecordRange range, ByteOrder order)
      : input_(&input), range_(range), order_(order) {}

  /// Returns false at the end. The record is valid until the next call.
  Result<bool> next(Record& record);
  /// How far the input has been read.
  [[nodiscard]] std::uint64_t offset() const { return offset_; }
  /// If the input ended inside a record, the position of that record.
  [[nodiscard]] std::optional<FilePosition> partial_record() const { return partial_; }

 private:
  [[nodiscard]] FilePosition here() const {
    return input_->position(offset_ - plain_.buffered().size());
  }
  Result<bool> next_decompressed(Record& record);
  Result<void> start_decompressing(const Record& record, bool whole);
  Result<void> read_more();
  Result<void> end_at_invalid_header();
  Result<void> end_with_rest();

  InputFile* input_;
  RecordRange range_;
  ByteOrder order_;
  std::uint64_t offset_ = range_.start;
  RecordBuffer plain_{order_};
  RecordBuffer decompressed_{order_};
  Decompressor decompressor_;
  bool decompressing_ = false;
  bool ended_ = false;
  FilePosition last_;
  std::optional<FilePosition> partial_;
};

}  // namespace perftally::perfdata
