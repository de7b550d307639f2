// Writes the exporter's totals in Prometheus's text format, version 0.0.4.
#pragma once

#include <string>

#include "commands/serve/totals.hpp"

namespace perftally::tool {

std::string prometheus(const Totals& totals);

}  // namespace perftally::tool
