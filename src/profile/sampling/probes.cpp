#include "profile/sampling/probes.hpp"

#include <array>

#include "engines/perf_event/attributes.hpp"
#include "engines/perf_event/ring.hpp"
#include "os/descriptor.hpp"

namespace perftally::sampling {
namespace {

constexpr std::uint64_t trial_period = 1 << 14;
/// Each round takes at least a cycle, so the trial lasts at least 64 periods.
constexpr std::uint64_t trial_rounds = 1 << 20;

perf_event_attr trial_attributes(const perf_event_attr& planned, std::uint64_t ibs_filter) {
  const bool generic = planned.type == PERF_TYPE_HARDWARE || planned.type == PERF_TYPE_HW_CACHE;
  // On a hybrid CPU, the upper half of a generic event's config names its PMU.
  const std::uint64_t pmu = generic ? planned.config >> PERF_PMU_TYPE_SHIFT : planned.type;
  perf_event_attr trial{};
  trial.size = sizeof trial;
  trial.type = PERF_TYPE_HARDWARE;
  trial.config = PERF_COUNT_HW_CPU_CYCLES | (pmu == PERF_TYPE_RAW ? 0 : pmu << PERF_PMU_TYPE_SHIFT);
  trial.config2 = planned.config2 & ibs_filter;
  trial.sample_period = trial_period;
  trial.sample_type = PERF_SAMPLE_IP;
  trial.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  trial.disabled = true;
  trial.precise_ip = planned.precise_ip;
  trial.exclude_kernel = planned.exclude_kernel;
  trial.exclude_hv = planned.exclude_hv;
  trial.exclude_guest = planned.exclude_guest;
  return trial;
}

}  // namespace

KernelFeatures KernelFeatures::of(os::Kernel& kernel) {
  const auto takes = [&](void (*change)(perf_event_attr&)) {
    perf_event_attr attributes = perf_event::dummy_event();
    attributes.disabled = true;
    change(attributes);
    return static_cast<bool>(os::Descriptor{kernel.perf_event_open(attributes, 0, -1, -1)});
  };
  return {
      .kernel_mode = takes([](perf_event_attr& event) { event.exclude_kernel = false; }),
      .build_ids = takes([](perf_event_attr& event) { event.build_id = true; }),
      .weight_struct =
          takes([](perf_event_attr& event) { event.sample_type = PERF_SAMPLE_WEIGHT_STRUCT; }),
      .inherit_thread =
          takes([](perf_event_attr& event) { event.inherit = event.inherit_thread = true; }),
      .lost_counts = takes([](perf_event_attr& event) { event.read_format = PERF_FORMAT_LOST; }),
      .inherited_counts = takes([](perf_event_attr& event) {
        event.inherit = true;
        event.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
      }),
  };
}

bool gives_no_samples(const perf_event_attr& planned, std::uint64_t ibs_filter,
                      os::Kernel& kernel) {
  perf_event_attr attributes = trial_attributes(planned, ibs_filter);
  const os::Descriptor trial{perf_event::open_event(kernel, attributes, 0, -1, -1)};
  if (!trial) return false;
  auto ring = perf_event::Ring::map(trial.get(), 1, kernel);
  if (!ring) return false;
  kernel.ioctl(trial.get(), PERF_EVENT_IOC_ENABLE, 0);
  for (std::uint64_t round = 0; round < trial_rounds; ++round) asm volatile("" : "+r"(round));
  kernel.ioctl(trial.get(), PERF_EVENT_IOC_DISABLE, 0);  // This also empties the PEBS buffer.

  std::array<std::uint64_t, 3> words{};
  kernel.read(trial.get(), words);
  const auto [count, enabled_ns, running_ns] = words;
  // Inconclusive: the event had no counter, or the thread ran on another type of core.
  if (running_ns == 0 || running_ns < enabled_ns) return false;
  bool sampled = false;
  ring->drain([&](std::uint32_t type, auto /*body*/) { sampled |= type == PERF_RECORD_SAMPLE; });
  return !sampled;
}

}  // namespace perftally::sampling
