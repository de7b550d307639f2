// How a program finds the region table of the `perftally stat` that launched it.
//
// An environment variable or an inherited descriptor would change what the program does, and so its
// counts. Instead the tool keeps the table open under a known name, and the program looks for that
// file in its ancestors' /proc directories. A program that has changed user or root directory
// cannot open the file, and asks for it on a socket. If that fails too, as in a new PID namespace,
// the program uses a private table, and lets the tool know that regions are missing.
#pragma once

#include <optional>

#include "counting/regions/table.hpp"
#include "os/descriptor.hpp"

namespace perftally::counting {

/// How a program tells the tool that it uses a private table: it maps a memory file of this name as
/// executable, then unmaps it. The kernel reports the mapping to the tool. The mapping has no
/// effect on the program.
inline constexpr const char* private_table_name = "perftally-totals";

/// The tool's end of the channel. Descendants can find the table for as long as this object lives.
struct OfferedTable {
  os::Descriptor file;
  RegionTable table;
  os::Descriptor listener;

  /// Becomes readable when serve() has work. -1 if there is no socket.
  [[nodiscard]] int descriptor() const { return listener.get(); }
  /// Sends the table to the descendants that have asked for it. Never waits.
  void serve() const;
};

Result<OfferedTable> offer_region_table(const RegionRequest& request);

/// The program's end of the channel: returns the table of the nearest ancestor that offers one.
std::optional<RegionTable> find_offered_table();
/// Creates a table for a program that found none.
Result<RegionTable> private_region_table();

}  // namespace perftally::counting
