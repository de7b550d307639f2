// Machines for tests: CPUID dumps and sysfs trees, written on the spot.
#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "base/text.hpp"
#include "events/catalog.hpp"
#include "events/snapshot.hpp"
#include "support/files.hpp"

namespace perftally::events::fixtures {

using perftally::testing::TempDir;

inline std::string leaf(unsigned number, unsigned eax, unsigned ebx = 0, unsigned ecx = 0,
                        unsigned edx = 0, unsigned subleaf = 0) {
  return fmt::format("   {:#010x} {:#04x}: eax={:#010x} ebx={:#010x} ecx={:#010x} edx={:#010x}\n",
                     number, subleaf, eax, ebx, ecx, edx);
}

inline unsigned signature(unsigned family, unsigned model, unsigned stepping = 0) {
  const unsigned families = family >= 0xf ? 0xf00 | (family - 0xf) << 20 : family << 8;
  return families | (model & 0xf0) << 12 | (model & 0xf) << 4 | stepping;
}

/// Leaf 0xA of a core with `general` and `fixed` counters.
inline std::string intel_cpu(unsigned version, unsigned general = 4, unsigned fixed = 3) {
  return leaf(0, 0x20, 0x756e6547, 0x6c65746e, 0x49656e69) + leaf(1, version) +
         leaf(0xa, 0x07300004 | general << 8, 0, 0, 0x600 | fixed);
}

/// CPUs 0 and 1 are P-cores, 2 and 3 E-cores.
inline std::string hybrid_dump(unsigned version = signature(6, 0x97)) {
  std::string dump;
  for (int cpu = 0; cpu < 4; ++cpu) {
    dump += fmt::format("CPU {}:\n", cpu) + intel_cpu(version, 6) + leaf(7, 0, 0, 0, 1 << 15) +
            leaf(0x1a, cpu < 2 ? 0x40000001 : 0x20000001);
  }
  return dump;
}

inline std::string amd_cpu(unsigned family, unsigned model) {
  return leaf(0, 0x10, 0x68747541, 0x444d4163, 0x69746e65) + leaf(1, signature(family, model)) +
         leaf(0x80000000, 0x80000001) + leaf(0x80000001, 0, 0, family >= 0x15 ? 1 << 23 : 0);
}

inline Machine dumped(std::string_view dump) {
  const TempDir directory;
  return Machine::from_cpuid_dump(directory.write("dump", dump)).value();
}

inline Machine skylake() { return dumped(intel_cpu(signature(6, 0x5e))); }
inline Machine icelake() { return dumped(intel_cpu(signature(6, 0x7e), 8, 4)); }
inline Machine alderlake() { return dumped(hybrid_dump()); }
inline Machine zen4() { return dumped(amd_cpu(0x19, 0x61)); }

/// A copy of /sys and /proc.
class Tree : public TempDir {
 public:
  void add(std::string_view pmu, std::string_view file, std::string_view text) const {
    write(fmt::format("sys/bus/event_source/devices/{}/{}", pmu, file), fmt::format("{}\n", text));
  }

  /// `events` are "name=0xNN".
  void add_arm_pmu(std::string_view name, int type, int cpu, std::uint64_t midr,
                   std::string_view events) const {
    add(name, "type", std::to_string(type));
    add(name, "cpus", std::to_string(cpu));
    add(name, "format/event", "config:0-15");
    add(name, "format/rdpmc", "config1:1");
    for (const std::string_view event : split(events, ' ')) {
      const auto sides = split(event, '=');
      add(name, fmt::format("events/{}", sides[0]), fmt::format("event={}", sides[1]));
    }
    write(fmt::format("sys/devices/system/cpu/cpu{}/regs/identification/midr_el1", cpu),
          fmt::format("{:#018x}\n", midr));
  }

  [[nodiscard]] Machine x86(std::string_view dump) const {
    return snapshot(path(), write("dump", dump));
  }
  [[nodiscard]] Machine arm() const { return snapshot(path()); }
};

constexpr std::uint64_t cortex_a53 = 0x410fd034;
constexpr std::uint64_t cortex_a57 = 0x411fd070;
constexpr std::uint64_t neoverse_n1 = 0x413fd0c1;
constexpr std::string_view qemu_events = "inst_retired=0x08 cpu_cycles=0x11";
constexpr std::string_view neoverse_events =
    "inst_retired=0x08 cpu_cycles=0x11 br_retired=0x21 br_mis_pred_retired=0x22 br_mis_pred=0x10 "
    "mem_access=0x13 l1d_cache_refill=0x03 ll_cache_miss_rd=0x37 dtlb_walk=0x34";

inline Result<std::vector<Event>> try_resolve(const Machine& machine, std::string_view list,
                                              const std::string& event_dir = {}) {
  const auto catalog = Catalog::open(machine, {event_dir});
  if (!catalog) return catalog.error();
  return catalog->resolve(list);
}

inline Event one(const Machine& machine, std::string_view name, const std::string& event_dir = {}) {
  return try_resolve(machine, name, event_dir).value().at(0);
}

/// "pmu:type:config" for each encoding, then the flags; or why there is none.
inline std::string show(const Event& event) {
  std::vector<std::string> words;
  for (const Encoding& encoding : event.encodings) {
    words.push_back(fmt::format("{}:{}:{:#x}", encoding.pmu, encoding.type, encoding.config));
    if (encoding.config1 != 0) words.back() += fmt::format(":{:#x}", encoding.config1);
  }
  if (event.proxy) words.emplace_back("proxy");
  if (event.partial) words.emplace_back("partial");
  return event.encodings.empty() ? event.unavailable : join(words, " ");
}

/// As above for the first event of `list`, or the error's message.
inline std::string show(const Machine& machine, std::string_view list,
                        const std::string& event_dir = {}) {
  const auto events = try_resolve(machine, list, event_dir);
  return events ? show(events->front()) : events.error().message();
}

inline Machine corpus_machine(std::string_view name) {
  return Machine::from_cpuid_dump(fmt::format("{}/cpuid/{}.txt", testing::corpus(), name)).value();
}

}  // namespace perftally::events::fixtures
