#include "engines/perf_event/attributes.hpp"

#include <cerrno>

namespace perftally::perf_event {

perf_event_attr attributes_for(const events::Encoding& encoding, const events::Modifiers& modifiers,
                               const CounterTarget& target, bool leads) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = encoding.type;
  attributes.config = encoding.config;
  attributes.config1 = encoding.config1;
  attributes.config2 = encoding.config2;
  attributes.bp_type = encoding.breakpoint_type;
  attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  if (target.reads_groups()) attributes.read_format |= PERF_FORMAT_GROUP;

  if (modifiers.names_a_level()) {
    attributes.exclude_user = !modifiers.user;
    attributes.exclude_kernel = !modifiers.kernel;
    attributes.exclude_hv = !modifiers.hypervisor;
  }
  attributes.exclude_host = modifiers.guest && !modifiers.host;
  attributes.exclude_guest = modifiers.host && !modifiers.guest;
  attributes.exclude_idle = modifiers.non_idle;
  // precise_ip stays 0: x86 refuses it on an event that does not sample.

  attributes.inherit = target.inherit != Inherit::nothing;
  attributes.inherit_thread = target.inherit == Inherit::threads;
  attributes.inherit_stat = target.report_exits;
  // A cgroup's software events must be enabled last: see enable_hardware_first().
  attributes.disabled = target.cgroup && !encoding.is_core();
  if (leads) {
    attributes.disabled = true;
    attributes.enable_on_exec = target.start == Start::on_exec;
    attributes.pinned = modifiers.pinned;
    attributes.exclusive = modifiers.exclusive;
  }
  return attributes;
}

int open_event(os::Kernel& kernel, perf_event_attr& attributes, pid_t thread, int cpu, int leader,
               std::optional<int> cgroup) {
  const auto open = [&] {
    return cgroup ? kernel.perf_event_open_cgroup(attributes, *cgroup, cpu, leader)
                  : kernel.perf_event_open(attributes, thread, cpu, leader);
  };
  const int fd = open();
  if (fd != -EOPNOTSUPP || attributes.exclude_guest || attributes.exclude_host) return fd;
  attributes.exclude_guest = true;
  const int retried = open();
  attributes.exclude_guest = retried >= 0;
  // A PMU without a guest filter answers EINVAL, which says less than the first error.
  return retried == -EINVAL ? fd : retried;
}

perf_event_attr dummy_event() {
  perf_event_attr attributes = attributes_for(
      {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY}, {.user = true}, {}, false);
  attributes.read_format = 0;
  return attributes;
}

Reading ReadFormat::decode(long returned, const std::uint64_t* buffer) const {
  if (returned == 0) return {.fault = Fault::evicted};
  if (returned != static_cast<long>(words * sizeof *buffer)) return {.fault = Fault::read_failed};
  return {.value = buffer[value_at],
          .enabled_ns = buffer[enabled_at],
          .running_ns = buffer[running_at]};
}

}  // namespace perftally::perf_event
