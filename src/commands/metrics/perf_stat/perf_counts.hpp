// Turns a value that perf wrote in some unit back into a raw count.
#pragma once

#include "commands/metrics/perf_stat/perf_rows.hpp"

namespace perftally::tool {

struct ReadCount {
  Measurement measurement;
  std::string remark;  ///< What the user should know of how the value was read, if anything.
};

ReadCount read_count(const PerfRow& row);

/// task-clock or cpu-clock, with any modifiers.
bool is_clock(std::string_view event);
bool is_known_unit(std::string_view word);

}  // namespace perftally::tool
