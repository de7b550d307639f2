#include "engines/direct/access.hpp"

#include <fmt/core.h>

#include <cerrno>

#include "engines/direct/diagnosis.hpp"
#include "engines/direct/pin.hpp"
#include "kmod/device.h"
#include "kmod/pmu/registers.h"

namespace perftally::direct {
namespace {

bool is_absent(int status) { return status == -ENOENT || status == -ENODEV || status == -ENXIO; }
bool is_denied(int status) { return status == -EACCES || status == -EPERM; }

/// `module` and `msr` are the negated errno values from opening the two devices.
Error no_route(int module, int msr, const std::string& msr_path) {
  if (is_denied(module)) {
    return system_error(-module, "cannot open " PERFTALLY_DEVICE,
                        "run as root, or have the device given to your group");
  }
  if (!is_absent(module)) return system_error(-module, "cannot open " PERFTALLY_DEVICE);
  if (is_absent(msr)) {
    return {Errc::unsupported, "neither perftally's module nor the kernel's msr module is loaded",
            "sudo modprobe perftally, or sudo modprobe msr"};
  }
  return system_error(-msr, "cannot open " + msr_path,
                      is_denied(msr) ? "run as root, with CAP_SYS_RAWIO" : "");
}

}  // namespace

Result<std::unique_ptr<PmuAccess>> PmuAccess::open(int cpu, os::Processors& processors) {
  const int module = processors.open_device(PERFTALLY_DEVICE);
  if (module >= 0) return open_through_module(os::GuardedDescriptor{module}, cpu, processors);

  const auto pin = Pin::to(cpu, processors);  // CPUID describes the core that runs it.
  PERFTALLY_TRY(pin);
  if (const pmu_layout layout = describe_here(processors); layout.scheme == PMU_NONE) {
    return no_counters(layout);
  }
  const std::string path = msr_device_of(cpu);
  const int msr = processors.open_device(path);
  if (msr < 0) return no_route(module, msr, path);
  return open_through_msr(os::GuardedDescriptor{msr}, cpu, processors);
}

Error PmuAccess::not_ours(unsigned counter) const {
  return {Errc::permission, fmt::format("counter {} of CPU {} is not ours", counter, cpu_)};
}

Result<std::uint64_t> PmuAccess::read(unsigned counter) {
  const std::uint32_t address = pmu_count_address(&layout_, counter);
  if (address == 0) return not_ours(counter);
  const auto count = read_register(address);
  PERFTALLY_TRY(count);
  return *count & pmu_mask(&layout_, counter);
}

Result<void> PmuAccess::check_rdpmc_of(unsigned counter) {
  const auto pin = Pin::to(cpu_, *processors_);
  PERFTALLY_TRY(pin);
  const auto before = read(counter);
  const std::uint64_t count = processors_->rdpmc(pmu_rdpmc_operand(counter));
  const auto after = read(counter);
  PERFTALLY_TRY(before);
  PERFTALLY_TRY(after);
  if (pmu_lies_between(*before, count, *after, pmu_mask(&layout_, counter))) return {};
  return Error{Errc::unsupported, "rdpmc does not give what the counter's register holds",
               "use --engine perf"};
}

Error PmuAccess::refusal(const pmu_request& request) const {
  const bool in_guest = (layout_.traits & PMU_UNDER_HYPERVISOR) != 0;
  if (request.counter == PMU_NO_FREE_COUNTER)
    return no_free_counter(cpu_, layout_, processors_->files());
  if (request.counter == PMU_DOES_NOT_COUNT) {
    return {Errc::unsupported,
            fmt::format("its counter did not count a known loop{}",
                        in_guest ? ": the hypervisor filters the event, lacks the counter, or "
                                   "reports a false CPU model"
                                 : ""),
            "use --engine soft"};
  }
  if ((request.config & ~layout_.select_bits) == PMU_ANY_THREAD && layout_.vendor == PMU_INTEL) {
    return {Errc::unsupported,
            fmt::format("{} has no AnyThread bit (0x200000)", in_guest ? "a VM" : "this CPU"),
            "count the event of one thread"};
  }
  if (const std::uint64_t bits = request.config & ~layout_.select_bits; bits != 0) {
    return {Errc::unsupported,
            fmt::format("the direct engine cannot set the bits {:#x} on this CPU", bits),
            "leave those terms out"};
  }
  if ((request.config & (PMU_USER | PMU_KERNEL)) == 0) {
    return {Errc::invalid_argument, "it counts neither user mode nor kernel mode", "add :u or :k"};
  }
  if (pmu_needs_extra_register(&layout_, request.config)) return needs_extra_register();
  if (pmu_is_absent(&layout_, request.config)) {
    return {Errc::unsupported,
            fmt::format("CPUID says that this {} lacks the event", in_guest ? "VM" : "CPU")};
  }
  return {Errc::unsupported, fmt::format("CPU {} has no counter for it", cpu_)};
}

}  // namespace perftally::direct
