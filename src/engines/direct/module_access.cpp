// PmuAccess through perftally's kernel module. The module programs the registers, and restores them
// even if this process is killed.

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "engines/direct/access.hpp"
#include "engines/direct/diagnosis.hpp"
#include "kmod/device.h"
#include "kmod/pmu/registers.h"

namespace perftally::direct {
namespace {

Error failure(int status, int cpu, const os::FileTree& files) {
  switch (-status) {
    case EBUSY:
      return perf_has_the_counters(files);
    case ENODEV:
      return registers_ignore_writes();
    case ENXIO:
      return {Errc::not_found, fmt::format("CPU {} is not online", cpu), "choose another"};
    case ENOTTY:
      return {Errc::unsupported, "the loaded perftally module is of another release",
              "install this release's module, and load it again"};
    case EIO:
      return register_faulted(cpu);
    default:
      return system_error(-status, "perftally's module refused");
  }
}

Result<perftally_description> describe(int device, int cpu, os::Processors& processors) {
  perftally_description description{.cpu = static_cast<std::uint32_t>(cpu)};
  const int status = processors.ioctl(device, PERFTALLY_DESCRIBE, &description);
  if (status != 0) return failure(status, cpu, processors.files());
  return description;
}

/// Also true if /proc cannot be read.
bool has_perf_event_mapped(const os::FileTree& files) {
  const auto maps = files.read("/proc/self/maps");
  return !maps || maps->find("[perf_event]") != std::string::npos;
}

class ModuleAccess final : public PmuAccess {
 public:
  ModuleAccess(os::GuardedDescriptor device, int cpu, const pmu_layout& layout,
               os::Processors& processors)
      : PmuAccess(cpu, layout, processors), device_(std::move(device)) {}

  [[nodiscard]] Route route() const override { return Route::module; }

  Result<void> check_rdpmc() override {
    const auto now = describe(device_.get(), cpu(), processors());
    PERFTALLY_TRY(now);
    if (now->rdpmc_faults != 0) return rdpmc_faults();
    // Setting 1 is not enough: it allows rdpmc only while a perf event is mapped.
    const os::FileTree& files = processors().files();
    const auto setting = read_rdpmc_setting(files);
    if (now->rdpmc_allowed == 0 || setting.value_or(2) != 2) return rdpmc_is_off(files);
    // Before Intel's PMU version 6, a mapped perf event would make the claim fail anyway.
    if (setting || layout().scheme != PMU_INTEL_V6 || !has_perf_event_mapped(files)) return {};
    return Error{Errc::permission,
                 "rdpmc may be allowed only for as long as this process has a perf event mapped",
                 "open the direct engine's counters first, or run as root"};
  }

  Result<void> check_claims() override {
    const auto now = describe(device_.get(), cpu(), processors());
    PERFTALLY_TRY(now);
    if (now->perf_in_use != 0) return perf_has_the_counters(processors().files());
    return {};
  }

  Result<CounterSet> busy() override {
    const auto now = describe(device_.get(), cpu(), processors());
    PERFTALLY_TRY(now);
    return now->busy;
  }

  Result<void> claim(std::span<pmu_request> requests) override {
    for (pmu_request& request : requests) request.counter = PMU_NO_FREE_COUNTER;
    const auto asked = requests.first(std::min<std::size_t>(requests.size(), PMU_MAX_REQUESTS));
    perftally_claim claim{.count = static_cast<std::uint32_t>(asked.size())};
    std::ranges::copy(asked, claim.requests);
    PERFTALLY_TRY(call(PERFTALLY_CLAIM, claim));
    std::copy_n(claim.requests, asked.size(), asked.begin());
    return {};
  }

  Result<void> release(CounterSet counters) override {
    perftally_counter_set set{.counters = counters};
    return call(PERFTALLY_RELEASE, set);
  }

  CounterSet intact(CounterSet counters) override {
    perftally_counter_set set{.counters = counters};
    return status_of(PERFTALLY_CHECK, set) == 0 ? set.counters : 0;
  }

  Result<std::uint64_t> read_register(std::uint32_t address) override {
    perftally_register wanted{.address = address};
    PERFTALLY_TRY(call(PERFTALLY_READ, wanted));
    return wanted.value;
  }

  Result<void> write(unsigned counter, std::uint64_t value) override {
    perftally_register count{.address = pmu_count_address(&layout(), counter),
                             .value = pmu_writable(&layout(), counter, value)};
    return call(PERFTALLY_WRITE, count);
  }

 private:
  template <class Argument>
  int status_of(unsigned long request, Argument& argument) {
    argument.cpu = static_cast<std::uint32_t>(cpu());
    return processors().ioctl(device_.get(), request, &argument);
  }

  template <class Argument>
  Result<void> call(unsigned long request, Argument& argument) {
    const int status = status_of(request, argument);
    if (status != 0) return failure(status, cpu(), processors().files());
    return {};
  }

  os::GuardedDescriptor device_;
};

}  // namespace

Result<std::unique_ptr<PmuAccess>> open_through_module(os::GuardedDescriptor device, int cpu,
                                                       os::Processors& processors) {
  const auto description = describe(device.get(), cpu, processors);
  PERFTALLY_TRY(description);
  if (description->layout.scheme == PMU_NONE) return no_counters(description->layout);
  return std::unique_ptr<PmuAccess>{
      std::make_unique<ModuleAccess>(std::move(device), cpu, description->layout, processors)};
}

}  // namespace perftally::direct
