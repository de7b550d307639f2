// The output of the commands that describe a machine: list, plan, doctor and selftest.
#pragma once

#include <span>
#include <string>

#include "commands/list/availability.hpp"
#include "commands/list/metric_listing.hpp"
#include "events/planning/plan.hpp"
#include "results/finding.hpp"

namespace perftally::tool {

std::string as_text(std::span<const ListedEvent> events, const ListedMetrics& metrics = {});
std::string as_text(const events::Plan& plan, const events::Machine& machine,
                    std::span<const metrics::SelectedMetric> metrics = {});
std::string as_text(const Findings& findings);

std::string as_json(std::span<const ListedEvent> events, const ListedMetrics& metrics = {});
std::string as_json(const events::Plan& plan, const events::Machine& machine,
                    std::span<const metrics::SelectedMetric> metrics = {});
std::string as_json(const Findings& findings);

std::string_view to_string(Verdict verdict);
std::vector<std::string> flags_of(const events::Event& event);

}  // namespace perftally::tool
