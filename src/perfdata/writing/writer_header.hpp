// What comes before a file's records: its events, and the features that describe the machine.
#pragma once

#include <map>
#include <span>
#include <string>

#include "base/result.hpp"
#include "perfdata/layout.hpp"
#include "perfdata/recording.hpp"

namespace perftally::perfdata {

/// A Recording, with what only perf's own tools read.
struct FileDescription {
  Recording recording;
  std::uint32_t possible_cpus = 0;
  std::uint32_t online_cpus = 0;
  std::string cpuid;
  std::map<std::string, std::uint32_t> pmu_types;
  std::string tracing_data;  ///< The formats of tracepoints. perf reads no tracepoint without them.
};

/// The encoded contents of each feature section.
using FeatureSections = std::map<Feature, std::string>;

FeatureSections feature_sections(const FileDescription& description);
std::string encode_build_ids(std::span<const BuildId> build_ids);

/// Records that name the events, for a reader that does not get to the features.
std::string name_records(const Recording& recording);

/// All that a stream has before its first record of the kernel's.
Result<std::string> stream_preamble(const FileDescription& description);

}  // namespace perftally::perfdata
