// Reads a recording once, and adds up its samples into a Profile, which `report` then renders.
// Memory use grows with the amount of sampled code, and not with the size of the file.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "perfdata/reading/reader.hpp"
#include "profile/call_tree.hpp"
#include "profile/hardware_details.hpp"
#include "profile/register_values.hpp"
#include "profile/table.hpp"

namespace perftally::profile {

struct EventProfile {
  std::string name;
  bool nanoseconds = false;  ///< The event is a clock, so its weights are nanoseconds.
  SampleTotals all;
  std::vector<ProfileTable> tables;  ///< One for each grouping that was asked for.
  CallTree stacks;
  std::optional<RegisterValues> values;
  std::vector<SourceLatency> latencies;
  std::vector<HotBranch> branches;
};

struct Profile {
  const perfdata::Recording* recording = nullptr;
  perfdata::ReadSummary summary;
  std::optional<std::uint64_t> span_ns;  ///< From the first sample to the last.
  std::vector<EventProfile> events;     ///< The events that have samples, in the recording's order.
  std::vector<Error> warnings;          ///< Includes the warnings of `summary`.
  std::unique_ptr<Symbolizer> symbols;  ///< Owns the names that the other members point to.
};

struct AggregateOptions {
  std::string event;                 ///< The event to add up. Empty means all events.
  std::vector<GroupKeys> groupings;  ///< The keys of each table to build.
  bool totals = true;                ///< Also count each sample towards its callers' rows.
  RowOrder order = RowOrder::by_self;
  bool stacks = false;           ///< Build the call tree.
  bool hardware_details = true;  ///< Add up latencies and branches, if the samples have them.
  std::string values_of;         ///< The register whose values to count. Empty means none.
  SymbolOptions symbols;
};

/// `reader` must outlive the profile.
Result<Profile> aggregate(perfdata::Reader& reader, const AggregateOptions& request,
                          const perfdata::Progress& progress = {});

}  // namespace perftally::profile
