// Counts the samples and losses in a stream of records as it is written, and collects build ids.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "perfdata/listener.hpp"
#include "perfdata/recording.hpp"

namespace perftally::sampling {

class RecordCounts {
 public:
  std::uint64_t samples = 0;
  std::uint64_t exact_samples = 0;
  std::uint64_t lost_in_rings = 0;
  std::uint64_t lost_in_hardware = 0;
  std::uint64_t throttles = 0;
  /// The build ids of the kernel, and of the files that have executable mappings.
  std::vector<perfdata::BuildId> build_ids;

  void add(std::string_view records);
  /// Subtracts the samples in records that were added, but then could not be written.
  void take_back(std::string_view records);
  [[nodiscard]] std::uint64_t lost() const { return lost_in_rings + lost_in_hardware; }

 private:
  void add_mapping(const perfdata::Mapping& mapping);

  std::set<std::string, std::less<>> paths_;
};

}  // namespace perftally::sampling
