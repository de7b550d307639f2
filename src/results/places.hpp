// Identifies the CPU, core or socket that a section of system-wide counts belongs to.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>

#include "os/files/file_tree.hpp"

namespace perftally::tool {

/// Which CPUs are added up into one section.
enum class Grouping : std::uint8_t { all, socket, core, cpu };

/// A CPU, a core or a socket. The numbers that do not apply to the grouping are 0.
struct CpuPlace {
  Grouping grouping = Grouping::all;
  int socket = 0;
  int die = 0;
  int core = 0;
  int cpu = 0;

  /// As perf writes it: "CPU3", "S0-D0-C1" or "S0". Empty for Grouping::all.
  [[nodiscard]] std::string name() const;
  friend auto operator<=>(const CpuPlace&, const CpuPlace&) = default;
};

/// Looks up each CPU's core and socket in sysfs.
class Topology {
 public:
  explicit Topology(os::FileTree files) : files_(std::move(files)) {}

  /// The answer is cached, because sysfs drops the topology of a CPU that goes offline.
  CpuPlace place_of(int cpu, Grouping grouping);

 private:
  os::FileTree files_;
  std::map<int, CpuPlace> cores_;
};

}  // namespace perftally::tool
