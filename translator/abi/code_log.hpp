// Says which instruction each stretch of translated code is a copy of, so that a sample taken in a
// library region can be given its true address. Written only where the library brought the
// translator in.
//
// `record` offers its command a memory file for it, which outlives the command. Any other process
// has an anonymous shared mapping. That is executable, so that the kernel tells a sampler of it.
#pragma once

#include <atomic>
#include <cstdint>

namespace perftally::translator {

/// A ring, which several processes may write.
struct CodeLog {
  static constexpr const char* file_name = "perftally-code-log";
  static constexpr std::uint64_t capacity = 1 << 19;

  struct Entry {
    std::uint64_t copy;
    std::uint64_t original;
    std::int32_t pid;
    std::uint16_t size;  ///< Of the copy.
    std::uint16_t lap;   ///< Written last.
  };
  static constexpr std::uint16_t lap_of(std::uint64_t index) {
    return static_cast<std::uint16_t>(index / capacity + 1);
  }

  void add(Entry entry) {
    const std::uint64_t index = taken++;
    Entry& slot = entries[index % capacity];
    slot = entry;
    __atomic_store_n(&slot.lap, lap_of(index), __ATOMIC_RELEASE);
  }

  std::atomic<std::uint64_t> taken;
  Entry entries[capacity];
};

}  // namespace perftally::translator
