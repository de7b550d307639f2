// Where on the machine a row was counted.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>

#include "os/files/file_tree.hpp"

namespace perftally::tool {

/// Which CPUs share a row.
enum class Grouping : std::uint8_t { all, socket, core, cpu };

/// A CPU, a core or a socket. The numbers that its grouping does not go by are 0.
struct CpuPlace {
  Grouping grouping = Grouping::all;
  int socket = 0;
  int die = 0;
  int core = 0;
  int cpu = 0;

  /// As perf writes it: "CPU3", "S0-D0-C1" or "S0". Empty for all CPUs.
  [[nodiscard]] std::string name() const;
  friend auto operator<=>(const CpuPlace&, const CpuPlace&) = default;
};

class Topology {
 public:
  explicit Topology(os::FileTree files) : files_(std::move(files)) {}

  /// The first answer for a CPU is kept, since sysfs forgets one that goes offline.
  CpuPlace place_of(int cpu, Grouping grouping);

 private:
  os::FileTree files_;
  std::map<int, CpuPlace> cores_;
};

}  // namespace perftally::tool
