// What the samples of a recording add up to.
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
  bool nanoseconds = false;  ///< Its weights are time.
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
  std::vector<EventProfile> events;      ///< Those with samples, in the recording's order.
  std::vector<Error> warnings;           ///< The summary's among them.
  std::unique_ptr<Symbolizer> symbols;   ///< Owns the names that all the rest points to.
};

struct AggregateOptions {
  std::string event;  ///< Empty for all.
  std::vector<GroupKeys> groupings;
  bool totals = true;
  RowOrder order = RowOrder::by_self;
  bool stacks = false;
  bool hardware_details = true;  ///< Latencies and branches, where the samples have them.
  std::string values_of;         ///< A register's name, or empty.
  SymbolOptions symbols;
};

/// `reader` must outlive the profile.
Result<Profile> aggregate(perfdata::Reader& reader, const AggregateOptions& request,
                          const perfdata::Progress& progress = {});

}  // namespace perftally::profile
