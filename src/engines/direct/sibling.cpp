#include "engines/direct/sibling.hpp"

#include <fmt/core.h>

#include "engines/direct/routes.hpp"
#include "kmod/pmu/registers.h"

namespace perftally::direct {

Result<Sibling> Sibling::open(int cpu, const pmu_layout& layout, os::Processors& processors) {
  Sibling sibling{layout, processors};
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

std::uint64_t Sibling::read(std::uint32_t address) const {
  std::uint64_t value = 0;  // Stays so if the sibling has gone offline.
  processors_->read_msr(device_.get(), address, value);
  return value;
}

Sibling::Registers Sibling::registers_of(unsigned counter) const {
  return {read(pmu_select_address(&layout_, counter)), read(pmu_count_address(&layout_, counter))};
}

pmu_sibling Sibling::look() const {
  pmu_sibling found{};
  for (unsigned counter = 0; device_ && counter < PMU_LEAKY_COUNTERS; ++counter)
    pmu_note_sibling(&found, counter, read(pmu_select_address(&layout_, counter)));
  return found;
}

void Sibling::watch(CounterSet counters) {
  for (unsigned counter = 0; device_ && counter < PMU_LEAKY_COUNTERS; ++counter) {
    if ((counters & PMU_BIT(counter)) != 0) watched_[counter] = registers_of(counter);
  }
}

CounterSet Sibling::used_since(CounterSet counters) const {
  CounterSet used = 0;
  for (unsigned counter = 0; device_ && counter < PMU_LEAKY_COUNTERS; ++counter) {
    if ((counters & PMU_BIT(counter)) == 0) continue;
    const Registers now = registers_of(counter);
    if (pmu_may_leak(now.select) && now != watched_[counter]) used |= PMU_BIT(counter);
  }
  return used;
}

}  // namespace perftally::direct
