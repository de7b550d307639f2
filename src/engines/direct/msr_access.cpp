// PmuAccess through /dev/cpu/N/msr. The register logic of kmod/pmu/ runs in this process.

#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <set>

#include "engines/direct/access.hpp"
#include "engines/direct/diagnosis.hpp"
#include "engines/direct/pin.hpp"
#include "engines/direct/shared_bank.hpp"
#include "engines/direct/sibling.hpp"
#include "kmod/pmu/known_loop.h"
#include "kmod/pmu/registers.h"
#include "os/process_wide.hpp"

namespace perftally::direct {
namespace {

struct MsrPort {
  os::Processors* processors = nullptr;
  os::GuardedDescriptor device;
  int last_failure = 0;

  bool succeeded(int status) {
    if (status != 0) last_failure = -status;
    return status == 0;
  }

  pmu_port port() {
    pmu_port port{.context = this};
    port.cpuid = [](void* self, std::uint32_t leaf, std::uint32_t subleaf) {
      const os::CpuidLeaf answer = static_cast<MsrPort*>(self)->processors->cpuid(leaf, subleaf);
      return pmu_cpuid{answer.eax, answer.ebx, answer.ecx, answer.edx};
    };
    port.read = [](void* context, std::uint32_t address, std::uint64_t* value) {
      auto& self = *static_cast<MsrPort*>(context);
      return self.succeeded(self.processors->read_msr(self.device.get(), address, *value));
    };
    port.write = [](void* context, std::uint32_t address, std::uint64_t value) {
      auto& self = *static_cast<MsrPort*>(context);
      return self.succeeded(self.processors->write_msr(self.device.get(), address, value));
    };
    port.run_known_loop = [](void* self) {
      static_cast<MsrPort*>(self)->processors->run_known_loop(pmu_run_known_loop);
    };
    return port;
  }

  pmu_layout describe() {
    const pmu_port own = port();
    pmu_layout layout{};
    pmu_describe(&own, &layout);
    return layout;
  }
};

class MsrAccess;
using OpenAccesses = os::ProcessWide<std::set<MsrAccess*>>;

class MsrAccess final : public PmuAccess {
 public:
  MsrAccess(MsrPort port, SiblingThread sibling, int cpu, const pmu_layout& layout)
      : PmuAccess(cpu, layout, *port.processors),
        port_(std::move(port)),
        sibling_(std::move(sibling)) {
    const OpenAccesses accesses;
    accesses->insert(this);
  }

  /// Runs in a forked child, whose copies of the file locks would hold a dead parent's counters.
  static void forget_banks() {
    const OpenAccesses accesses;
    for (MsrAccess* access : *accesses) access->bank_ = {};
  }

  ~MsrAccess() override {
    const OpenAccesses accesses;
    accesses->erase(this);
    release_all();
  }

  void release_all() {
    if (getpid() == process_ && has_claimed_) release_counters(~CounterSet{0});
  }

  [[nodiscard]] Route route() const override { return Route::msr; }

  Result<void> check_rdpmc() override {
    PERFTALLY_TRY(check_rdpmc_setting(processors().files()));
    const bool in_guest = (layout().traits & PMU_UNDER_HYPERVISOR) != 0;
    if (in_guest && processors().rdpmc_faults()) return rdpmc_faults();
    return {};
  }

  Result<void> check_claims() override { return check_msr_writes(processors().files()); }

  Result<CounterSet> busy() override {
    const pmu_cpu own = view();
    CounterSet counters = 0;
    PERFTALLY_TRY(result_of(pmu_find_busy(&own, &counters)));
    return counters;
  }

  Result<void> claim(std::span<pmu_request> requests) override {
    PERFTALLY_TRY(check_process());
    const auto pin = Pin::to(cpu(), processors());  // Each counter is tested on a known loop.
    PERFTALLY_TRY(pin);
    bank_.share(cpu(), processors().files());
    has_claimed_ = true;
    const SharedBank::Lock lock{bank_};
    const pmu_cpu own = view();
    own.bank->held &= layout().counters;
    pmu_release(&own, bank_.abandoned());
    const CounterSet held_before = own.bank->held;
    PERFTALLY_TRY(
        result_of(pmu_claim(&own, requests.data(), static_cast<unsigned>(requests.size()))));
    CounterSet counters = bank_.ours();
    for (const pmu_request& request : requests) {
      if (request.counter >= 0) counters |= PMU_BIT(request.counter);
    }
    sibling_.watch(counters & ~held_before);  // Earlier holders still need the evidence.
    bank_.hold_only(counters);
    return {};
  }

  Result<void> release(CounterSet counters) override {
    PERFTALLY_TRY(check_process());
    return result_of(release_counters(counters));
  }

  CounterSet intact(CounterSet counters) override {
    const pmu_cpu own = view();
    return pmu_intact(&own, counters & bank_.ours()) & ~own.sibling.used;
  }

  Result<std::uint64_t> read_register(std::uint32_t address) override {
    if (!pmu_is_counter_register(&layout(), address))
      return Error{Errc::permission, fmt::format("{:#x} is no counter's register", address)};
    std::uint64_t value = 0;
    if (!port_.port().read(&port_, address, &value)) return result_of(PMU_READ_FAILED).error();
    return value;
  }

  Result<void> write(unsigned counter, std::uint64_t count) override {
    PERFTALLY_TRY(check_process());
    const std::uint32_t address = pmu_count_address(&layout(), counter);
    if (address == 0 || (bank_.ours() & PMU_BIT(counter)) == 0 ||
        bank_.get()->slots[counter].shared)
      return not_ours(counter);
    const bool written =
        port_.port().write(&port_, address, pmu_writable(&layout(), counter, count));
    return result_of(written ? PMU_OK : PMU_WRITE_FAILED);
  }

 private:
  pmu_cpu view() {
    return {.port = port_.port(),
            .layout = layout(),
            .bank = bank_.get(),
            .sibling = sibling_.read_state()};
  }

  pmu_status release_counters(CounterSet counters) {
    const SharedBank::Lock lock{bank_};
    const pmu_cpu own = view();
    bank_.hold_only(bank_.ours() & ~counters);
    return pmu_release(&own, bank_.abandoned());
  }

  [[nodiscard]] Result<void> check_process() const {
    if (getpid() == process_) return {};
    return Error{Errc::permission, "the counters were opened before a fork", "open new ones"};
  }

  [[nodiscard]] Result<void> result_of(pmu_status status) const {
    if (status == PMU_OK) return {};
    if (status == PMU_NOT_KEPT) return registers_ignore_writes();
    if (port_.last_failure == EIO) return register_faulted(cpu());
    if (port_.last_failure == EPERM) {
      PERFTALLY_TRY(check_msr_writes(processors().files()));
      return locked_down();  // Without securityfs, lockdown cannot be seen directly.
    }
    return system_error(port_.last_failure, "cannot use " + msr_device_of(cpu()),
                        "check that the CPU is online");
  }

  MsrPort port_;
  SiblingThread sibling_;
  SharedBank bank_;
  pid_t process_ = getpid();
  bool has_claimed_ = false;
};

/// Releases what a program never closes, such as the named regions of its main thread.
[[gnu::destructor]] void release_at_exit() {
  const OpenAccesses accesses;
  for (MsrAccess* access : *accesses) access->release_all();
}

}  // namespace

std::string msr_device_of(int cpu) { return fmt::format("/dev/cpu/{}/msr", cpu); }

pmu_layout describe_here(os::Processors& processors) { return MsrPort{&processors}.describe(); }

Result<std::unique_ptr<PmuAccess>> open_through_msr(os::GuardedDescriptor device, int cpu,
                                                    os::Processors& processors) {
  MsrPort port{&processors, std::move(device)};
  const pmu_layout layout = port.describe();
  auto sibling = SiblingThread::open(cpu, layout, processors);
  PERFTALLY_TRY(sibling);
  std::unique_ptr<PmuAccess> access =
      std::make_unique<MsrAccess>(std::move(port), std::move(*sibling), cpu, layout);
  // Registered only now, so that it runs after the fork handler that unlocks OpenAccesses.
  [[maybe_unused]] static const int once =
      pthread_atfork(nullptr, nullptr, MsrAccess::forget_banks);
  return access;
}

}  // namespace perftally::direct
