// Gets and sets the CPU affinity of threads. Thread 0 means the calling thread.
#pragma once

#include <sys/types.h>

#include "os/cpu_list.hpp"

namespace perftally::os {

/// Empty on failure.
CpuList affinity_of(pid_t thread);
/// Returns 0, or minus errno.
int set_affinity_of(pid_t thread, const CpuList& cpus);

}  // namespace perftally::os
