#include "engines/perf_event/probe.hpp"

#include "engines/perf_event/attributes.hpp"

namespace perftally::perf_event {

Probe::Probe(std::span<const events::Encoding> encodings, os::Kernel& kernel, bool pinned)
    : kernel_(&kernel) {
  for (const events::Encoding& encoding : encodings) {
    perf_event_attr attributes =
        attributes_for(encoding, {.user = true, .pinned = pinned}, {}, leader_ < 0);
    if (!members_.emplace_back(open_event(kernel, attributes, 0, -1, leader_))) continue;
    if (open_++ == 0) leader_ = members_.back().get();
  }
  if (open_ > 0) kernel.ioctl(leader_, PERF_EVENT_IOC_ENABLE, 0);
}

std::optional<Probe::Counts> Probe::count(void (*work)()) {
  if (open_ == 0) return std::nullopt;
  std::vector<std::uint64_t> before(ReadFormat::in_group(0, open_).words);
  std::vector<std::uint64_t> after(before.size());
  const long first_read = kernel_->read(leader_, before);
  work();
  const long second_read = kernel_->read(leader_, after);

  Counts counts;
  std::size_t position = 0;
  for (const os::Descriptor& member : members_) {
    counts.emplace_back();
    if (!member) continue;
    const ReadFormat format = ReadFormat::in_group(position++, open_);
    const Reading begin = format.decode(first_read, before.data());
    const Reading end = format.decode(second_read, after.data());
    // With a coarse clock the times may not have moved, so ask only that none was missed.
    const bool ran_throughout = end.running_ns > 0 && end.enabled_ns - end.running_ns ==
                                                          begin.enabled_ns - begin.running_ns;
    if (begin.fault != Fault::none || end.fault != Fault::none || !ran_throughout)
      return std::nullopt;
    counts.back() = end.value - begin.value;
  }
  return counts;
}

void on_core_of(const events::CorePmu& pmu, os::Kernel& kernel, const events::Machine& machine,
                const std::function<void()>& action) {
  if (!machine.hybrid()) return action();
  const os::CpuList allowed = kernel.affinity();
  const os::CpuList cores = os::intersect(allowed, pmu.cpus);
  if (cores.empty() || !kernel.set_affinity(cores)) return;
  action();
  kernel.set_affinity(allowed);
}

}  // namespace perftally::perf_event
