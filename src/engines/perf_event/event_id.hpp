// Identifies the event behind a descriptor, which the program may have closed and reused.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>

#include "os/kernel.hpp"

namespace perftally::perf_event {

/// The kernel never reuses an id. 0 if `fd` is not a perf event.
inline std::uint64_t event_id_of(int fd, os::Kernel& kernel) {
  std::uint64_t id = 0;
  kernel.ioctl(fd, PERF_EVENT_IOC_ID, reinterpret_cast<long>(&id));
  return id;
}

}  // namespace perftally::perf_event
