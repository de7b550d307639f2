// What the samples of a recording add up to.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "perfdata/reading/reader.hpp"
#include "profile/branches.hpp"
#include "profile/call_tree.hpp"
#include "profile/latencies.hpp"
#include "profile/register_values.hpp"
#include "profile/table.hpp"

namespace perftally::profile {

struct EventProfile {
  std::string name;
  bool nanoseconds = false;  ///< Its weights are time.
  Tally all;
  std::vector<Table> tables;  ///< One for each grouping that was asked for.
  CallTree stacks;
  std::optional<RegisterValues> values;
  std::vector<SourceLatency> latencies;
  std::vector<HotBranch> branches;
};

struct Profile {
  const perfdata::Recording* recording = nullptr;
  perfdata::Summary summary;
  std::optional<std::uint64_t> span_ns;  ///< From the first sample to the last.
  std::vector<EventProfile> events;      ///< Those with samples, in the recording's order.
  std::vector<Error> warnings;           ///< The summary's among them.
  std::unique_ptr<Symbolizer> symbols;   ///< Owns the names that all the rest points to.
};

}  // namespace perftally::profile
