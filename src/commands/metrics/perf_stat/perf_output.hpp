// The whole output of `perf stat`, or ours under -x and -j, perhaps of several runs.
#pragma once

#include <string_view>

#include "commands/metrics/counts_file.hpp"

namespace perftally::tool {

/// It has no parts if the text has no counts. An error's cause is to follow the file's name.
Result<CountsFile> read_perf_output(std::string_view text);

}  // namespace perftally::tool
