// Decompresses zstd data. The compressed records of a recording form a single zstd stream, which is
// split into chunks at arbitrary points.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "base/result.hpp"
#include "perfdata/field_reader.hpp"

struct ZSTD_DCtx_s;

namespace perftally::perfdata {

/// Decompresses whole frames. Returns ZSTD_decompress's result, or nothing if libzstd is missing.
std::optional<std::size_t> decompress_zstd(std::string_view frames, std::span<char> into);

class Decompressor {
 public:
  /// `chunk` must stay valid until decompress() returns 0. The first call loads libzstd.
  Result<void> feed(std::string_view chunk, FilePosition position);
  /// Returns the number of bytes written to `into`, which is 0 once the chunk is used up.
  Result<std::size_t> decompress(std::span<char> into);
  [[nodiscard]] FilePosition position() const { return place_; }

 private:
  struct Free {
    void operator()(ZSTD_DCtx_s* context) const;
  };

  std::unique_ptr<ZSTD_DCtx_s, Free> context_;
  std::string_view chunk_;
  FilePosition place_;
  bool output_was_full_ = false;
  std::uint64_t compressed_ = 0;
  std::uint64_t decompressed_ = 0;
};

}  // namespace perftally::perfdata
