#include "results/places.hpp"

#include <fmt/core.h>

namespace perftally::tool {
namespace {

CpuPlace read_core(int cpu, const os::FileTree& files) {
  // The kernel gives -1, or no file, for a level that the machine does not have.
  const auto number = [&](const char* name, int otherwise) {
    const auto id =
        files.read_integer(fmt::format("/sys/devices/system/cpu/cpu{}/topology/{}", cpu, name));
    return id && *id >= 0 ? static_cast<int>(*id) : otherwise;
  };
  return {.grouping = Grouping::core,
          .socket = number("physical_package_id", 0),
          .die = number("die_id", 0),
          .core = number("core_id", cpu)};
}

}  // namespace

std::string CpuPlace::name() const {
  switch (grouping) {
    case Grouping::socket:
      return fmt::format("S{}", socket);
    case Grouping::core:
      return fmt::format("S{}-D{}-C{}", socket, die, core);
    case Grouping::cpu:
      return fmt::format("CPU{}", cpu);
    case Grouping::all:
      break;
  }
  return {};
}

CpuPlace Topology::place_of(int cpu, Grouping grouping) {
  if (grouping == Grouping::all) return {};
  if (grouping == Grouping::cpu) return {.grouping = grouping, .cpu = cpu};
  auto known = cores_.find(cpu);
  if (known == cores_.end()) known = cores_.emplace(cpu, read_core(cpu, files_)).first;
  if (grouping == Grouping::core) return known->second;
  return {.grouping = grouping, .socket = known->second.socket};
}

}  // namespace perftally::tool
