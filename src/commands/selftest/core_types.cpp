#include "commands/selftest/core_types.hpp"

#include <algorithm>

#include "engines/direct/access.hpp"
#include "engines/direct/pin.hpp"

namespace perftally::tool {

std::vector<CoreType> core_types(os::Processors& processors) {
  std::vector<CoreType> types;
  for (const int cpu : processors.affinity(0)) {
    const auto pin = direct::Pin::to(cpu, processors);
    if (!pin) continue;
    const pmu_layout layout = direct::describe_here(processors);
    const auto is_alike = [&](const CoreType& known) {
      return known.layout.core_type == layout.core_type && known.layout.counters == layout.counters;
    };
    if (std::ranges::none_of(types, is_alike)) types.push_back({cpu, layout});
    if ((layout.traits & PMU_HYBRID) == 0) break;
  }
  if (types.empty()) types.push_back({processors.current(), direct::describe_here(processors)});
  return types;
}

}  // namespace perftally::tool
