// `perftally stat` for people.
#pragma once

#include <span>
#include <string>

#include "results/run_result.hpp"

namespace perftally::tool {

std::string as_text(const RunResult& result);
std::string interval_text(std::span<const ResultSection> sections, std::optional<double> per);
std::string notes_text(std::span<const std::string> notes);

}  // namespace perftally::tool
