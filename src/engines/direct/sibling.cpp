#include "engines/direct/sibling.hpp"

#include <fmt/core.h>

#include <cerrno>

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
    sibling.device_.emplace(device);
    break;
  }
  return sibling;
}

pmu_sibling SiblingThread::read_state() const {
  pmu_sibling found{};
  for (unsigned counter = 0; device_ && counter < PMU_LEAKY_COUNTERS; ++counter) {
    const std::uint32_t address = pmu_select_address(&layout_, counter);
    std::uint64_t select = 0;  // Stays 0 if the sibling is offline.
    if (processors_->read_msr(device_->get(), address, select) == -EBADF)
      found.used |= PMU_BIT(counter);  // The program has closed our descriptor.
    pmu_note_sibling(&found, counter, select);
  }
  return found;
}

void SiblingThread::watch(CounterSet counters) {
  const pmu_sibling now = read_state();
  for (unsigned counter = 0; device_ && counter < PMU_LEAKY_COUNTERS; ++counter) {
    if ((counters & now.used & ~now.running & PMU_BIT(counter)) != 0)
      processors_->write_msr(device_->get(), pmu_select_address(&layout_, counter), 0);
  }
}

}  // namespace perftally::direct
