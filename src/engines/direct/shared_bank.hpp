// Coordinates the processes that program one CPU's counters through /dev/cpu/N/msr. They share that
// CPU's pmu_bank, the record of claimed counters and their old values, in a file under /run.
//
// The msr device neither keeps its users apart nor cleans up after them. So whoever holds a counter
// keeps a read lock on that counter's byte of the file. If a process dies, the kernel drops its
// locks, and the next process finds the counter abandoned and restores it.
#pragma once

#include <optional>

#include "engines/direct/access.hpp"
#include "os/mapping.hpp"

namespace perftally::direct {

class SharedBank {
 public:
  /// While a Lock exists, nobody else changes the bank or the registers.
  class Lock {
   public:
    explicit Lock(const SharedBank& bank);
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock();

   private:
    const SharedBank& bank_;
  };

  /// Maps the shared file. If /run is not writable, the bank stays private to this object.
  void share(int cpu, const os::FileTree& files);

  [[nodiscard]] pmu_bank* get();
  /// The counters that this object holds.
  [[nodiscard]] CounterSet ours() const { return ours_; }
  /// Sets ours() to `counters`. Needs a Lock.
  void hold_only(CounterSet counters);
  /// The counters that the bank lists as claimed, but that nobody holds any more. Needs a Lock.
  [[nodiscard]] CounterSet abandoned();

 private:
  void lock(short type, unsigned byte) const;

  os::GuardedDescriptor file_;
  std::optional<os::Mapping> mapping_;
  pmu_bank private_{};
  CounterSet ours_ = 0;
};

}  // namespace perftally::direct
