// The part of a Thread that the write protection of code needs. See frozen_code.hpp.
#pragma once

#include <atomic>
#include <cstdint>

namespace perftally::translator {

struct FreezeState {
  /// Where the thread is, as far as the kernel's writes to memory go. While that is `unknown`, as
  /// it is for a new thread, no page is frozen.
  enum class Place : std::uint8_t { unknown, in_program, in_system_call };
  /// Whether the thread can take the SIGSEGV of a write fault. See write_faults.hpp.
  enum class Faults : std::uint8_t {
    unknown,    ///< Its mask or its alternate stack may have changed.
    allowed,    ///< The program has not blocked the signal.
    blocked,    ///< The program has blocked it, and so has the kernel.
    unblocked,  ///< The program has blocked it, but the kernel has not.
  };

  /// Checked blocks count this down, and the one that takes it below 0 is a sample.
  std::int32_t checks_until_sample;
  std::atomic<Place> place;
  std::atomic<Faults> faults;
  std::uint64_t thaws_seen;  ///< The process's number of thaws at this thread's last fault.
};

}  // namespace perftally::translator
