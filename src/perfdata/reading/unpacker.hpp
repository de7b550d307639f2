// Decompresses a recording's one zstd stream, which comes in chunks that may end anywhere.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "base/result.hpp"
#include "perfdata/fields.hpp"

struct ZSTD_DCtx_s;

namespace perftally::perfdata {

class Unpacker {
 public:
  /// `chunk` must stay until unpack() has given 0. The first call loads libzstd.
  Result<void> feed(std::string_view chunk, Place place);
  /// The number of bytes put `into`, which is 0 when the chunk is used up.
  Result<std::size_t> unpack(std::span<char> into);
  [[nodiscard]] Place place() const { return place_; }

 private:
  struct Free {
    void operator()(ZSTD_DCtx_s* context) const;
  };

  std::unique_ptr<ZSTD_DCtx_s, Free> context_;
  std::string_view chunk_;
  Place place_;
  bool output_was_full_ = false;
  std::uint64_t packed_ = 0;
  std::uint64_t unpacked_ = 0;
};

}  // namespace perftally::perfdata
