// The parts of a RegionUsage that can be added and subtracted.
#pragma once

#include "engines/region_counter.hpp"

namespace perftally::counting {

struct UsageNumbers {
  static UsageNumbers of(const RegionUsage& usage) {
    return {usage.usage.raw, usage.bias, usage.usage.enabled_ns, usage.usage.running_ns};
  }
  [[nodiscard]] RegionUsage as_usage() const {
    return {.usage = {raw, enabled_ns, running_ns}, .bias = bias};
  }

  UsageNumbers& operator+=(const UsageNumbers& other) {
    return *this = {raw + other.raw, bias + other.bias, enabled_ns + other.enabled_ns,
                    running_ns + other.running_ns};
  }
  UsageNumbers operator-(const UsageNumbers& other) const {
    return {raw - other.raw, bias - other.bias, enabled_ns - other.enabled_ns,
            running_ns - other.running_ns};
  }

  std::uint64_t raw = 0;
  std::uint64_t bias = 0;
  std::uint64_t enabled_ns = 0;
  std::uint64_t running_ns = 0;
};

}  // namespace perftally::counting
