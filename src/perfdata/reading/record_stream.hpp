// Splits the data of one file into records, and takes compressed ones out of their wrapping.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "base/result.hpp"
#include "perfdata/fields.hpp"
#include "perfdata/reading/input.hpp"
#include "perfdata/reading/unpacker.hpp"

namespace perftally::perfdata {

/// Where a file's records are.
struct Extent {
  std::uint64_t start = 0;
  /// Empty when they go on for as long as the input does, which may end anywhere.
  std::optional<std::uint64_t> end;
  bool before_features = false;
};

/// A buffer that bytes go into in any portions, and whole records come out of.
class Splitter {
 public:
  enum class Found { record, too_little, nonsense };

  explicit Splitter(ByteOrder order) : order_(order) {}

  /// Sets all of `record` but its place. Its body lasts until the next call of room().
  Found take(Record& record);
  std::span<char> room();
  void filled(std::size_t size) { end_ += size; }
  void clear() { begin_ = end_; }

  [[nodiscard]] std::string_view held() const { return {bytes_.get() + begin_, end_ - begin_}; }
  /// What is still to come of a payload that follows its record, and that nobody wants.
  std::uint64_t unwanted = 0;

 private:
  void drop_unwanted();

  ByteOrder order_;
  std::unique_ptr<char[]> bytes_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

class RecordStream {
 public:
  /// `input` must outlive the stream.
  RecordStream(Input& input, Extent extent, ByteOrder order);

  /// False at the end. The record lasts until the next call.
  Result<bool> next(Record& record);
  /// How far the input has been read.
  [[nodiscard]] std::uint64_t offset() const { return offset_; }
  /// After the end: where the record starts of which only a part was there.
  [[nodiscard]] std::optional<Place> torn_record() const { return torn_; }

 private:
  [[nodiscard]] Place here() const { return input_->place(offset_ - plain_.held().size()); }
  Result<bool> next_unpacked(Record& record);
  Result<void> start_unpacking(const Record& record, bool whole);
  Result<void> read_more();
  Result<void> end_at_nonsense();
  Result<void> end_with_rest();

  Input* input_;
  Extent extent_;
  ByteOrder order_;
  std::uint64_t offset_;
  Splitter plain_;
  Splitter unpacked_;
  Unpacker unpacker_;
  bool unpacking_ = false;
  bool ended_ = false;
  Place last_;
  std::optional<Place> torn_;
};

}  // namespace perftally::perfdata
