// Per-core tracking with the direct engine.

#include "counting/tracking/core_source.hpp"
#include "counting/tracking/running_total.hpp"
#include "kmod/pmu/events.h"
#include "kmod/pmu/tracked.h"

namespace perftally::counting {
namespace {

class DirectCounter final : public CoreCounter {
 public:
  DirectCounter(direct::PmuAccess& access, RunningTotal total, Flags flags)
      : access_(&access), total_(total), flags_(flags) {}

  Result<CoreValue> read() override {
    const auto seen = total_.read();
    PERFTALLY_TRY(seen);
    if (seen->overwritten || seen->may_have_wrapped) flags_ |= Flag::disturbed;
    CoreValue value{seen->total, flags_};
    if (seen->unproven) value.flags |= Flag::disturbed;
    return value;
  }

  Result<void> stop() override { return access_->release(PMU_BIT(total_.counter())); }

 private:
  direct::PmuAccess* access_;
  RunningTotal total_;
  Flags flags_;
};

class DirectSource final : public CoreSource {
 public:
  DirectSource(std::unique_ptr<direct::PmuAccess> access, os::Kernel& clock)
      : access_(std::move(access)), clock_(&clock) {}

  Result<std::unique_ptr<CoreCounter>> start(const std::string& name) override {
    pmu_request request{.shared = 1};
    bool proxy = false;
    if (!pmu_portable_event(&access_->layout(), name.c_str(), &request.config, &proxy)) {
      return core_lacks_event();
    }
    request.config |= PMU_USER | PMU_KERNEL;
    for (const direct::CounterSet within :
         {pmu_uncontested_counters(&access_->layout()), direct::CounterSet{0}}) {
      request.within = within;
      PERFTALLY_TRY(access_->claim({&request, 1}));
      if (request.counter >= 0) break;
    }
    if (request.counter < 0) return access_->refusal(request);

    const auto counter = static_cast<unsigned>(request.counter);
    const auto total = RunningTotal::start(*access_, counter, *clock_, PMU_TRACKED_MOST_PER_NS);
    if (!total) {
      (void)access_->release(PMU_BIT(counter));
      return total.error();
    }
    return {std::make_unique<DirectCounter>(*access_, *total, proxy ? Flag::proxy : Flags{})};
  }

 private:
  std::unique_ptr<direct::PmuAccess> access_;
  os::Kernel* clock_;
};

}  // namespace

Result<std::unique_ptr<CoreSource>> open_direct_core(int cpu, os::Processors& processors,
                                                     os::Kernel& clock) {
  auto access = direct::PmuAccess::open(cpu, processors);
  PERFTALLY_TRY(access);
  PERFTALLY_TRY((*access)->check_claims());
  return {std::make_unique<DirectSource>(std::move(*access), clock)};
}

}  // namespace perftally::counting
