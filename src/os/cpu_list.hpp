// Sets of CPUs in the kernel's notation, such as "0-3,8".
#pragma once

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

}  // namespace perftally::os
