// Claims, reads and releases the hardware counters of one CPU without perf_event. It goes through
// perftally's kernel module if possible, and otherwise through Linux's /dev/cpu/N/msr.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "base/result.hpp"
#include "kmod/pmu/bank.h"
#include "os/guarded_descriptor.hpp"
#include "os/processors.hpp"

namespace perftally::direct {

/// A bit set of counters, numbered as in kmod/pmu/layout.h.
using CounterSet = std::uint64_t;

enum class Route : std::uint8_t { module, msr };

/// Usable from any CPU. The destructor releases the claimed counters, except in a forked child.
class PmuAccess {
 public:
  /// Changes no register. `processors` must outlive the result.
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
  /// Fails if rdpmc and the register of a claimed counter disagree, as they may if a hypervisor
  /// emulates rdpmc. check_rdpmc() must have passed.
  [[nodiscard]] Result<void> check_rdpmc_of(unsigned counter);
  /// Fails if claim() is sure to, as under lockdown or with the NMI watchdog on. Writes nothing.
  [[nodiscard]] virtual Result<void> check_claims() = 0;
  /// The counters that are running, whoever started them.
  [[nodiscard]] virtual Result<CounterSet> busy() = 0;

  /// Like pmu_claim(), for at most PMU_MAX_REQUESTS requests. A counter that is given out twice
  /// needs only one release.
  virtual Result<void> claim(std::span<pmu_request> requests) = 0;
  virtual Result<void> release(CounterSet counters) = 0;
  /// The subset of `counters` that we hold and that nobody has reprogrammed. Does not allocate.
  [[nodiscard]] virtual CounterSet intact(CounterSet counters) = 0;

  /// Reads a counter with a system call, so rdpmc need not be allowed.
  Result<std::uint64_t> read(unsigned counter);
  /// `address` must satisfy pmu_is_counter_register().
  virtual Result<std::uint64_t> read_register(std::uint32_t address) = 0;
  /// The counter must be ours, and not shared.
  virtual Result<void> write(unsigned counter, std::uint64_t count) = 0;

  /// Why claim() gave `request` no counter.
  [[nodiscard]] Error refusal(const pmu_request& request) const;

 protected:
  PmuAccess(int cpu, const pmu_layout& layout, os::Processors& processors)
      : cpu_(cpu), layout_(layout), processors_(&processors) {}
  [[nodiscard]] Error not_ours(unsigned counter) const;

 private:
  int cpu_;
  pmu_layout layout_;
  os::Processors* processors_;
};

/// The two implementations that open() chooses between. Here `device` is /dev/perftally.
Result<std::unique_ptr<PmuAccess>> open_through_module(os::GuardedDescriptor device, int cpu,
                                                       os::Processors& processors);
/// `device` is /dev/cpu/N/msr. The calling thread must be on that CPU.
Result<std::unique_ptr<PmuAccess>> open_through_msr(os::GuardedDescriptor device, int cpu,
                                                    os::Processors& processors);

std::string msr_device_of(int cpu);

/// Describes the PMU of the calling CPU, from CPUID alone.
pmu_layout describe_here(os::Processors& processors);

}  // namespace perftally::direct
