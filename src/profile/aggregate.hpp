// Reads a recording once, and adds up its samples. Memory grows with the code, not with the file.
#pragma once

#include <string>
#include <vector>

#include "perfdata/reading/reader.hpp"
#include "profile/profile.hpp"

namespace perftally::profile {

struct Request {
  std::string event;  ///< Empty for all.
  std::vector<Keys> groupings;
  bool totals = true;
  Order order = Order::by_self;
  bool stacks = false;
  bool hardware_details = true;  ///< Latencies and branches, where the samples have them.
  std::string values_of;         ///< A register's name, or empty.
  SymbolOptions symbols;
};

/// `reader` must outlive the profile.
Result<Profile> aggregate(perfdata::Reader& reader, const Request& request,
                          const perfdata::Progress& progress = {});

}  // namespace perftally::profile
