#include "counting/tracking/running_total.hpp"

#include <utility>

namespace perftally::counting {

Result<RunningTotal> RunningTotal::start(direct::PmuAccess& access, unsigned counter,
                                         os::Kernel& clock, std::uint64_t most_per_ns) {
  RunningTotal total{access, counter, clock, most_per_ns};
  total.before_last_ns_ = clock.now_ns();
  const auto count = access.read(counter);
  PERFTALLY_TRY(count);
  total.first_ = total.extended_ = *count;
  return total;
}

Result<RunningTotal::Observation> RunningTotal::read() {
  const std::uint64_t before_ns = clock_->now_ns();
  const auto count = access_->read(counter_);
  PERFTALLY_TRY(count);
  const std::uint64_t elapsed_ns = clock_->now_ns() - std::exchange(before_last_ns_, before_ns);
  const std::uint64_t last = std::exchange(extended_, pmu_extend(extended_, *count, mask()));
  return Observation{.total = extended_ - first_,
                     .overwritten = access_->intact(PMU_BIT(counter_)) == 0 ||
                                    !pmu_is_plausible(extended_ - last, elapsed_ns, most_per_ns_),
                     .may_have_wrapped = elapsed_ns > mask() / most_per_ns_,
                     .unproven = extended_ == PMU_UNPROVEN_COUNT};
}

}  // namespace perftally::counting
