// Takes the place of run::open_meter, so that `serve` can run where nothing may count a whole CPU.
// On each CPU, the Nth cgroup counts N events a nanosecond, and has a counter half of the time.
// $FAKE_CGROUPS names them, separated by commas. $FAKE_CHURN adds so many that last two sweeps.

#include <cstdlib>

#include "base/text.hpp"
#include "engines/perf_event/layout.hpp"
#include "measure/cpus/open_meter.hpp"

namespace perftally::tool {
namespace {

std::string_view setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

class FakeMeter : public CpuMeter {
 public:
  FakeMeter(const events::Plan& plan, const os::CpuList& cpus)
      : cpus_(cpus.empty() ? os::CpuList{0, 1} : cpus) {
    for (const events::Event& event : plan.events) {
      events_.push_back({.label = perf_event::label_of(event, event.modifiers), .event = event});
      events_.back().traits.unavailable = event.unavailable;
    }
  }

  [[nodiscard]] const std::vector<CountedEvent>& events() const override { return events_; }

  Sweep read() override {
    const std::uint64_t now = os::monotonic_ns();
    const std::uint64_t half = (now - std::exchange(read_ns_, now)) / 2;
    Sweep sweep{.before_ns = now, .after_ns = now};
    const auto add = [&](std::string_view cgroup, std::uint64_t rate, bool last) {
      const Usage usage{.raw = rate * half, .enabled_ns = 2 * half, .running_ns = half};
      for (const int cpu : cpus_)
        sweep.slices.push_back({cpu, std::string{cgroup}, {events_.size(), usage}, last});
    };
    std::uint64_t rate = 0;
    for (const std::string_view name : split(setting("FAKE_CGROUPS"), ','))
      add(name, ++rate, false);
    for (std::uint64_t job = 0; job < churn_; ++job, ++jobs_) {
      if (jobs_ >= churn_) add("job-" + std::to_string(jobs_ - churn_), 1, true);
      add("job-" + std::to_string(jobs_), 1, false);
    }
    return sweep;
  }

 private:
  os::CpuList cpus_;
  std::vector<CountedEvent> events_;
  std::uint64_t churn_ = parse_unsigned(setting("FAKE_CHURN")).value_or(0);
  std::uint64_t jobs_ = 0;
  std::uint64_t read_ns_ = os::monotonic_ns();
};

}  // namespace

Result<std::unique_ptr<CpuMeter>> open_meter(Engine, const events::Plan& plan,
                                             const MeterTarget& target, const events::Machine&) {
  return {std::make_unique<FakeMeter>(plan, target.cpus)};
}

}  // namespace perftally::tool
