// The code log maps translated code back to the program's instructions, so that a sample taken in a
// library region can be given its true address. Only the library's translator writes it.
//
// `record` passes its command a memory file for the log, so that the log outlives the command. If
// there is no such file, the log is an anonymous shared mapping, made executable so that the kernel
// reports it to samplers.
#pragma once

#include <atomic>
#include <cstdint>

namespace perftally::translator {

/// A ring buffer, to which several processes may write.
struct CodeLog {
  static constexpr const char* file_name = "perftally-code-log";
  static constexpr std::uint64_t capacity = 1 << 19;

  struct Entry {
    std::uint64_t copy;
    std::uint64_t original;
    std::int32_t pid;
    std::uint16_t size;  ///< The size of the copy, in bytes.
    std::uint16_t lap;   ///< Written last, so that a reader can tell a complete entry.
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
