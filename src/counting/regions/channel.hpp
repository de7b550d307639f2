// How a program's named regions reach the `perftally stat` above it.
//
// An environment variable or an inherited descriptor would change what the program does, and so
// its counts. Instead the tool holds the table open under a known name, and a program that enters
// a region looks for it among its ancestors in /proc. One that may not open the tool's files, since
// it has changed user or root directory, asks for the table on a socket. One that can do neither,
// as in a new PID namespace, keeps its own table and lets the tool know that regions are missing.
#pragma once

#include <optional>

#include "counting/regions/table.hpp"
#include "os/descriptor.hpp"

namespace perftally::counting {

/// A program with a table of its own maps a memory file of this name as code, for a moment. That
/// changes nothing for the program, and the kernel reports it to whoever counts the program.
inline constexpr const char* private_table_name = "perftally-totals";

/// The tool's end. Descendants can find the table for as long as this lives.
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

/// The program's end: the table of the nearest ancestor that offers one.
std::optional<RegionTable> find_offered_table();
/// For a program that runs without the tool.
Result<RegionTable> private_region_table();

}  // namespace perftally::counting
