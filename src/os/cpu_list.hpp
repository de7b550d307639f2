// Sets of CPUs: the kernel's notation for them, such as "0-3,8", and thread affinity.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace perftally::os {

/// CPU numbers, ascending and distinct.
using CpuList = std::vector<int>;

std::optional<CpuList> parse_cpu_list(std::string_view text);
std::string format_cpu_list(const CpuList& cpus);
CpuList intersect(const CpuList& a, const CpuList& b);

/// The CPUs that `thread` may run on; empty on failure. Thread 0 means the calling thread.
CpuList affinity_of(pid_t thread);
/// Returns 0, or minus errno.
int set_affinity_of(pid_t thread, const CpuList& cpus);

}  // namespace perftally::os
