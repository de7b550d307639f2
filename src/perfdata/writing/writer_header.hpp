// Encodes the metadata of a perf.data file: its events, and the features that describe the machine.
#pragma once

#include <map>
#include <span>
#include <string>

#include "base/result.hpp"
#include "perfdata/layout.hpp"
#include "perfdata/recording.hpp"

namespace perftally::perfdata {

/// A Recording, plus the metadata that only perf's own tools read.
struct FileDescription {
  Recording recording;
  std::uint32_t possible_cpus = 0;
  std::uint32_t online_cpus = 0;
  std::string cpuid;
  std::map<std::string, std::uint32_t> pmu_types;
  std::string tracing_data;  ///< The formats of the tracepoints, which perf needs to read them.
};

/// The encoded contents of each feature section.
using FeatureSections = std::map<Feature, std::string>;

FeatureSections feature_sections(const FileDescription& description);
std::string encode_build_ids(std::span<const BuildId> build_ids);

/// Records that name the events, for readers of a file whose features are missing.
std::string name_records(const Recording& recording);

/// Everything that pipe mode writes before the first record from the kernel.
Result<std::string> stream_preamble(const FileDescription& description);

}  // namespace perftally::perfdata
