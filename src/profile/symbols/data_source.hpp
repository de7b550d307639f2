// Describes, in perf's terms, where a sampled load or store found its data.
#pragma once

#include <cstdint>
#include <string>

namespace perftally::profile {

/// A string is empty if the hardware does not report that field.
struct DataSource {
  std::string operation;  ///< "load", "store", "prefetch" or "exec".
  std::string level;      ///< "L1 hit", "LFB/MAB hit", "remote RAM hit (same board)", "L1 miss".
  std::string snoop;      ///< "none", "hit", "miss", "hitm", "forward" or "peer".
  std::string tlb;        ///< "L1 or L2 hit", "L2 miss".
  std::string blocked;    ///< "data" or "address": why a store was not forwarded to the load.
  bool locked = false;

  /// True for an event that does not sample memory accesses.
  [[nodiscard]] bool says_nothing() const {
    return operation.empty() && level.empty() && snoop.empty() && tlb.empty() && blocked.empty() &&
           !locked;
  }
};

/// `bits` is a perf_mem_data_src. This allocates strings, so cache the result for each value.
DataSource decode_data_source(std::uint64_t bits);

}  // namespace perftally::profile
