#include "engines/perf_event/cpus/cpu_counters.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "engines/perf_event/diagnosis.hpp"

namespace perftally::perf_event {
namespace {

using events::PmuKind;

Result<os::Descriptor> open_dummy(int cpu, std::optional<int> cgroup, int leader,
                                  os::Kernel& kernel, const events::Machine& machine) {
  perf_event_attr dummy = dummy_event();
  dummy.disabled = true;
  dummy.read_format = PERF_FORMAT_GROUP;
  return open_software_event(dummy, cpu, cgroup, leader, kernel, machine);
}

/// The most that an event can count in a nanosecond, or 0 if unknown. The limits are generous: they
/// should catch a lost wrap-around or a stray bit, and never a real count.
std::uint64_t limit_per_ns(const events::Encoding& encoding) {
  constexpr std::uint64_t cycles_per_ns = 8;
  switch (encoding.kind) {
    case PmuKind::core:  // A raw event may add a queue's occupancy in each cycle.
      return cycles_per_ns * (encoding.type == PERF_TYPE_HARDWARE ? 16 : 512);
    case PmuKind::software:
    case PmuKind::breakpoint:
      return cycles_per_ns;
    case PmuKind::uncore:  // Energy comes in units of 2^-32 J: this is 15 kW.
      return 65536;
    default:  // A tracepoint may add any amount, such as the length of a sleep.
      return 0;
  }
}

/// Reads a member of a group that the kernel has dissolved. Each member is now a group of one,
/// though read(2) may return as many bytes as before.
Reading read_former_member(int fd, std::span<std::uint64_t> buffer, os::Kernel& kernel) {
  const ReadFormat alone = ReadFormat::in_group(0, 1);
  const auto size = static_cast<long>(alone.words * sizeof buffer[0]);
  const long returned = kernel.read(fd, buffer);
  if (returned > 0 && buffer[0] != 1) return {.fault = Fault::read_failed};
  return alone.decode(std::min(returned, size), buffer.data());
}

/// Whether the group with this leader needs a hardware counter, and so may be multiplexed.
bool is_on_core(const Layout& layout, std::size_t leader) {
  return std::ranges::any_of(layout.counters, [&](const CounterInfo& counter) {
    return counter.leader == leader && counter.encoding.is_core();
  });
}

/// Before Linux 6.2, a cgroup's events that were enabled last get too low a running time: see
/// cpu_wait_check.hpp. So enable the software events last, since we can correct their times.
void enable_hardware_first(const OpenCounters& open, os::Kernel& kernel) {
  for (const bool hardware : {true, false}) {
    for (std::size_t counter = 0; counter < open.descriptors.size(); ++counter) {
      if (open.layout.counters[counter].leader == counter &&
          is_on_core(open.layout, counter) == hardware)
        kernel.ioctl(open.descriptors[counter].get(), PERF_EVENT_IOC_ENABLE, PERF_IOC_FLAG_GROUP);
    }
  }
}

bool never_waits(PmuKind kind) {
  return kind == PmuKind::software || kind == PmuKind::tracepoint || kind == PmuKind::breakpoint;
}

void correct_software_times(std::vector<Reading>& totals, const Layout& layout) {
  for (std::size_t index = 0; index < totals.size(); ++index) {
    const CounterInfo& counter = layout.counters[index];
    Reading& total = totals[index];
    if (total.running_ns < total.enabled_ns && never_waits(counter.encoding.kind) &&
        !is_on_core(layout, counter.leader))
      total.running_ns = total.enabled_ns;
  }
}

}  // namespace

Result<os::Descriptor> open_software_event(const perf_event_attr& attributes, int cpu,
                                           std::optional<int> cgroup, int leader,
                                           os::Kernel& kernel, const events::Machine& machine) {
  const int fd = cgroup ? kernel.perf_event_open_cgroup(attributes, *cgroup, cpu, leader)
                        : kernel.perf_event_open(attributes, any_thread, cpu, leader);
  if (fd >= 0) return os::Descriptor{fd};
  if (fd == -EMFILE || fd == -ENFILE) return out_of_descriptors(1);
  if (fd == -ENODEV) return Error{Errc::not_found, fmt::format("CPU {} is offline", cpu)};
  if (cgroup && fd == -ENOENT) return Error{Errc::not_found, "the cgroup is gone"};
  if (cgroup && fd == -EINVAL) {
    return Error{Errc::unsupported, "this kernel cannot count by cgroup",
                 "use one built with CONFIG_CGROUP_PERF"};
  }
  return diagnose({.errno_value = -fd, .whole_cpu = true}, kernel, machine);
}

Result<OpenCounters> open_on_cpu(const events::Plan& plan, int cpu, std::optional<int> cgroup,
                                 os::Kernel& kernel, const events::Machine& machine,
                                 const GroupLender& lender) {
  auto open = open_counters(plan, {.tied_to = {cpu}, .cgroup = cgroup}, {&any_thread, 1}, kernel,
                            machine, lender);
  PERFTALLY_TRY(open);
  // An offline CPU and a cgroup that is gone give the same errors as an unsupported event.
  if (std::ranges::any_of(open->layout.events, &OpenEvent::refused)) {
    PERFTALLY_TRY(open_dummy(cpu, cgroup, -1, kernel, machine));
  }
  for (OpenEvent& event : open->layout.events) {
    if (event.event.encodings.empty()) continue;
    event.traits.limit_per_ns = limit_per_ns(event.event.encodings.front());
  }
  enable_hardware_first(*open, kernel);
  return open;
}

std::vector<Reading> read_totals(const OpenCounters& counters, os::Kernel& kernel) {
  std::vector<Reading> totals;
  totals.reserve(counters.descriptors.size());
  std::vector<std::uint64_t> buffer;
  long returned = 0;
  bool taken_apart = false;
  for (const CounterInfo& counter : counters.layout.counters) {
    const int fd = counters.descriptors[totals.size()].get();
    if (counter.format.comes_first()) {
      buffer.resize(counter.format.words);
      returned = kernel.read(fd, buffer);
      taken_apart = returned > 0 && buffer[0] != buffer.size() - counter.format.value_at;
    }
    if (!taken_apart) {
      totals.push_back(counter.format.decode(returned, buffer.data()));
      continue;
    }
    Reading& reading = totals.emplace_back(read_former_member(fd, buffer, kernel));
    // Keep the leader's times, which the earlier readings had.
    reading.enabled_ns = totals[counter.leader].enabled_ns;
    reading.running_ns = totals[counter.leader].running_ns;
  }
  correct_software_times(totals, counters.layout);
  return totals;
}

Result<HotplugWatch> HotplugWatch::open(int cpu, os::Kernel& kernel,
                                        const events::Machine& machine) {
  auto leader = open_dummy(cpu, {}, -1, kernel, machine);
  PERFTALLY_TRY(leader);
  auto sibling = open_dummy(cpu, {}, leader->get(), kernel, machine);
  PERFTALLY_TRY(sibling);
  HotplugWatch watch;
  watch.leader_ = std::move(*leader);
  watch.sibling_ = std::move(*sibling);
  return watch;
}

bool HotplugWatch::has_been_offline(os::Kernel& kernel) const {
  std::array<std::uint64_t, 3 + descriptors> group{};
  return kernel.read(leader_.get(), group) > 0 && group[0] != descriptors;
}

}  // namespace perftally::perf_event
