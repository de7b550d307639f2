// One owner's way to the counters of one CPU: through our module, or else through the kernel's msr.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "base/result.hpp"
#include "kmod/pmu/bank.h"
#include "os/processors.hpp"

namespace perftally::direct {

/// Counters by the numbers of kmod/pmu/layout.h.
using CounterSet = std::uint64_t;

enum class Route : std::uint8_t { module, msr };

/// Whichever CPU the caller is on. Destroying it releases what it holds, but not in a forked child.
/// Every error names its cause and its fix.
class PmuAccess {
 public:
  /// Changes no register. `processors` must outlive it.
  static Result<std::unique_ptr<PmuAccess>> open(int cpu, os::Processors& processors);
  PmuAccess(const PmuAccess&) = delete;
  PmuAccess& operator=(const PmuAccess&) = delete;
  virtual ~PmuAccess() = default;

  [[nodiscard]] virtual Route route() const = 0;
  [[nodiscard]] int cpu() const { return cpu_; }
  [[nodiscard]] const pmu_layout& layout() const { return layout_; }
  [[nodiscard]] os::Processors& processors() const { return *processors_; }

  /// Fails if rdpmc would raise SIGSEGV in this process.
  [[nodiscard]] virtual Result<void> check_rdpmc() = 0;
  /// Fails if rdpmc disagrees with the register of a counter that we hold, as it may where a
  /// hypervisor emulates it. check_rdpmc() must have passed.
  [[nodiscard]] Result<void> check_rdpmc_of(unsigned counter);
  /// Fails if it is plain without a write that claim() would: lockdown, say, or the watchdog.
  [[nodiscard]] virtual Result<void> check_claims() = 0;
  /// The counters that are running, whoever started them.
  [[nodiscard]] virtual Result<CounterSet> busy() = 0;

  /// As pmu_claim(), for at most PMU_MAX_REQUESTS. A counter that comes back twice is held once.
  virtual Result<void> claim(std::span<pmu_request> requests) = 0;
  virtual Result<void> release(CounterSet counters) = 0;
  /// Those of `counters` that we hold, and that pmu_intact() passes. Allocates nothing.
  [[nodiscard]] virtual CounterSet intact(CounterSet counters) = 0;

  /// By a system call, so it needs no rdpmc.
  virtual Result<std::uint64_t> read(unsigned counter) = 0;
  /// Only one for which pmu_is_counter_register().
  virtual Result<std::uint64_t> read_register(std::uint32_t address) = 0;
  /// Only for a counter that we hold unshared.
  virtual Result<void> write(unsigned counter, std::uint64_t count) = 0;

  /// Why claim() gave `request` no counter.
  [[nodiscard]] Error refusal(const pmu_request& request) const;

 protected:
  PmuAccess(int cpu, const pmu_layout& layout, os::Processors& processors)
      : cpu_(cpu), layout_(layout), processors_(&processors) {}

 private:
  int cpu_;
  pmu_layout layout_;
  os::Processors* processors_;
};

}  // namespace perftally::direct
