// `perftally stat` for people.
#pragma once

#include <span>
#include <string>

#include "run/report.hpp"

namespace perftally::render {

std::string text(const run::Report& report);
std::string interval_text(std::span<const run::Section> sections, std::optional<double> per);
std::string notes_text(std::span<const std::string> notes);

}  // namespace perftally::render
