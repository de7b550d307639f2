// How a program's named regions reach the `perftally stat` above it.
//
// An environment variable or an inherited descriptor would change what the program does, and so
// its counts. Instead the tool holds the table open under a known name, and a program that enters
// a region looks for it among its ancestors in /proc.
#pragma once

#include <optional>

#include "counting/region_table.hpp"
#include "os/descriptor.hpp"

namespace perftally::counting {

/// The tool's end. Descendants can find the table for as long as this lives.
struct OfferedTable {
  os::Descriptor file;
  RegionTable table;
};

Result<OfferedTable> offer_region_table(const RegionRequest& request);

/// While one lives, descendants do not find the table.
struct HiddenOffer {
  HiddenOffer();
  HiddenOffer(const HiddenOffer&) = delete;
  HiddenOffer& operator=(const HiddenOffer&) = delete;
  ~HiddenOffer();
};

/// The program's end: the table of the nearest ancestor that offers one.
std::optional<RegionTable> find_offered_table();

}  // namespace perftally::counting
