#include "events/machine/cpu_tables.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace perftally::events {
namespace {

using enum Vendor;
using enum Source;

constexpr X86Cpu x86_table[] = {
#include "data/x86_cpus.inc"
};

constexpr ArmCpu arm_table[] = {
#include "data/arm_cpus.inc"
};

constexpr HybridCounters hybrid_table[] = {
#include "data/hybrid_counters.inc"
};

constexpr Mapping mappings[] = {
#include "data/portable_amd.inc"
#include "data/portable_arm.inc"
#include "data/portable_intel.inc"
};

std::string_view word_for(Vendor vendor) {
  switch (vendor) {
    case intel:
      return "intel";
    case amd:
      return "amd";
    case arm:
      return "arm";
    case other:
      break;
  }
  return {};
}

}  // namespace

bool lists_word(std::string_view words, std::string_view word) {
  return !word.empty() && std::ranges::count(split(words, ' '), word) > 0;
}

bool lists_number(std::string_view numbers, unsigned number) {
  return std::ranges::any_of(split(numbers, ' '), [&](std::string_view range) {
    const auto ends = split(range, '-');
    return parse_unsigned(ends.front(), 16) <= number && number <= parse_unsigned(ends.back(), 16);
  });
}

std::span<const X86Cpu> x86_cpus() { return x86_table; }
std::span<const ArmCpu> arm_cpus() { return arm_table; }

const X86Cpu* find_x86_cpu(Vendor vendor, const X86Id& id) {
  for (const X86Cpu& cpu : x86_table) {
    if (cpu.vendor == vendor && cpu.family == id.family && cpu.first_stepping <= id.stepping &&
        lists_number(cpu.models, id.model)) {
      return &cpu;
    }
  }
  return nullptr;
}

const ArmCpu* find_arm_cpu(std::uint64_t midr) {
  for (const ArmCpu& cpu : arm_table) {
    if (cpu.implementer == (midr >> 24 & 0xff) && cpu.part == (midr >> 4 & 0xfff)) return &cpu;
  }
  return nullptr;
}

std::optional<CounterSet> hybrid_counters(std::string_view microarchitecture) {
  for (const HybridCounters& row : hybrid_table) {
    if (lists_word(row.cores, microarchitecture)) return row.general | row.fixed << 32;
  }
  return std::nullopt;
}

std::vector<const Mapping*> find_mappings(std::string_view name, Vendor vendor,
                                          std::string_view microarchitecture) {
  std::vector<const Mapping*> found;
  for (const Mapping& row : mappings) {
    if (row.name != name) continue;
    if (row.cores == word_for(vendor) || lists_word(row.cores, microarchitecture)) {
      found.push_back(&row);
    }
  }
  return found;
}

}  // namespace perftally::events
