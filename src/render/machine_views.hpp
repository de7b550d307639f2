// The output of the commands that describe a machine: list, plan, doctor and selftest.
#pragma once

#include <span>
#include <string>

#include "events/plan.hpp"
#include "run/availability.hpp"
#include "run/finding.hpp"

namespace perftally::render {

std::string text(std::span<const run::ListedEvent> events);
std::string text(const events::Plan& plan, const events::Machine& machine);
std::string text(const run::Findings& findings);

std::string json(std::span<const run::ListedEvent> events);
std::string json(const events::Plan& plan, const events::Machine& machine);
std::string json(const run::Findings& findings);

std::string_view to_string(run::Verdict verdict);
std::vector<std::string> flags_of(const events::Event& event);

}  // namespace perftally::render
