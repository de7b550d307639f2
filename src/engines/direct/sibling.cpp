#include "engines/direct/sibling.hpp"

#include <fmt/core.h>

#include "kmod/pmu/registers.h"

namespace perftally::direct {

Result<SiblingThread> SiblingThread::open(int cpu, const pmu_layout& layout,
                                          os::Processors& processors) {
  SiblingThread sibling{layout, processors};
  if ((layout.traits & PMU_SIBLING_LEAKS) == 0) return sibling;
  const auto list = processors.files().read(
      fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu));
  for (const int thread : os::parse_cpu_list(list.value_or("")).value_or(os::CpuList{})) {
    if (thread == cpu) continue;
    const std::string path = msr_device_of(thread);
    const int device = processors.open_device(path);
    if (device < 0) return system_error(-device, "cannot open " + path);
    sibling.device_ = os::Descriptor{device};
    break;
  }
  return sibling;
}

std::uint64_t SiblingThread::read(std::uint32_t address) const {
  std::uint64_t value = 0;  // Stays 0 if the sibling is offline.
  processors_->read_msr(device_.get(), address, value);
  return value;
}

SiblingThread::Registers SiblingThread::registers_of(unsigned counter) const {
  return {read(pmu_select_address(&layout_, counter)), read(pmu_count_address(&layout_, counter))};
}

pmu_sibling SiblingThread::read_state() const {
  pmu_sibling found{};
  for (unsigned counter = 0; device_ && counter < PMU_LEAKY_COUNTERS; ++counter)
    pmu_note_sibling(&found, counter, read(pmu_select_address(&layout_, counter)));
  return found;
}

void SiblingThread::watch(CounterSet counters) {
  for (unsigned counter = 0; device_ && counter < PMU_LEAKY_COUNTERS; ++counter) {
    if ((counters & PMU_BIT(counter)) != 0) watched_[counter] = registers_of(counter);
  }
}

CounterSet SiblingThread::used_since(CounterSet counters) const {
  CounterSet used = 0;
  for (unsigned counter = 0; device_ && counter < PMU_LEAKY_COUNTERS; ++counter) {
    if ((counters & PMU_BIT(counter)) == 0) continue;
    const Registers now = registers_of(counter);
    if (pmu_may_leak(now.select) && now != watched_[counter]) used |= PMU_BIT(counter);
  }
  return used;
}

}  // namespace perftally::direct
