// The ledger's list of programs and libraries whose code ran without checks for changes. `stat`
// compares their modification times afterwards. That reveals a write even if the process that ran
// the old code was killed, or the old bytes were restored. See also stale_code.hpp.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace perftally::translator {

struct MappedFiles {
  static constexpr std::uint32_t capacity = 1024;

  /// One file, as it was when it was mapped.
  struct Version {
    std::atomic<std::uint64_t> inode;  ///< Written last, so that 0 marks an incomplete entry.
    std::uint64_t device;
    std::uint64_t modified_ns;
    std::uint64_t changed_ns;
    std::uint32_t path;  ///< The offset of the path in `text`.
    /// The command itself changed the file or its times, and the translator has handled that.
    std::atomic<bool> is_excused;
  };

  static std::uint64_t nanoseconds(const auto& time) {
    return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 +
           static_cast<std::uint64_t>(time.tv_nsec);
  }
  [[nodiscard]] std::uint32_t size() const { return std::min(added.load(), capacity); }

  std::atomic<std::uint32_t> added;
  std::atomic<std::uint32_t> text_used;
  Version versions[capacity];
  char text[96 << 10];
};

}  // namespace perftally::translator
