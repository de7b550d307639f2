// What `record` says when it is done.
#pragma once

#include <string>

#include "commands/record/record.hpp"

namespace perftally::tool {

std::string summary(const RecordSummary& report, const std::string& path);

}  // namespace perftally::tool
