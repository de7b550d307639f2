// Machines with part of a PMU: guests, and kernels that are older than their CPU.
#pragma once

#include "events/fixtures.hpp"

namespace perftally::events::fixtures {

constexpr unsigned skylake_server = 0x55;
constexpr unsigned ice_lake_server = 0x6a;
constexpr unsigned sapphire_rapids_server = 0x8f;
constexpr unsigned granite_rapids = 0xad;
constexpr unsigned meteor_lake = 0xaa;

struct IntelCpu {
  unsigned model = sapphire_rapids_server;
  bool guest = true;
  unsigned fixed = model == skylake_server ? 3 : 4;
  unsigned absent = 0;  ///< EBX of leaf 0xA.
  bool hybrid = false;
  unsigned own_events = 0;  ///< EAX of leaf 0x23's subleaf 3, if it has that.
  unsigned host_model = model;

  [[nodiscard]] std::string dump() const {
    return leaf(0, 0x23, 0x756e6547, 0x6c65746e, 0x49656e69) +
           leaf(1, signature(6, model), 0, guest ? 1U << 31 : 0) +
           leaf(7, 1, 0, 0, hybrid ? 1 << 15 : 0) +
           leaf(7, own_events != 0 ? 1 << 8 : 0, 0, 0, 0, 1) +
           leaf(0xa, host_model == skylake_server ? 0x07300802 : 0x08300802, absent, 0,
                0x600 | fixed) +
           leaf(0x23, 9) + leaf(0x23, own_events, 0, 0, 0, 3);
  }
};

/// The core PMU's directory in sysfs.
class IntelSysfs : public Tree {
 public:
  /// As Linux makes it for a CPU that it does not know.
  IntelSysfs() {
    add("cpu", "type", "4");
    add("cpu", "caps/pmu_name", "generic_arch_v5+");
    add("cpu", "events/instructions", "event=0xc0");
    add("cpu", "format/event", "config:0-7");
    add("cpu", "format/umask", "config:8-15");
    add("cpu", "format/cmask", "config:24-31");
  }

  /// Kernels from before td_is_visible list the shares even where PERF_METRICS is missing.
  void know_the_cpu(bool lists_shares = true) const {
    add("cpu", "caps/pmu_name", "known");
    add("cpu", "format/offcore_rsp", "config1:0-63");
    add("cpu", "format/any", "config:21");
    if (!lists_shares) return;
    add("cpu", "events/slots", "event=0x00,umask=0x4");
    int umask = 0x80;
    for (const char* name : {"retiring", "bad-spec", "fe-bound", "be-bound"})
      add("cpu", fmt::format("events/topdown-{}", name), fmt::format("event=0,umask={}", umask++));
  }

  [[nodiscard]] Machine with(const IntelCpu& cpu) const { return x86(cpu.dump()); }
};

}  // namespace perftally::events::fixtures
