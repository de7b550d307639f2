// Loads, attaches and drives the BPF program in kernel/program.c. Nothing is pinned, so the kernel
// unloads the program when this process exits.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "engines/bpf/kernel/interface.h"
#include "engines/cpu_meter.hpp"

struct bpf_link;
struct bpf_object;
struct ring_buffer;

namespace perftally::bpf {

struct Libbpf;

class BpfProgram {
 public:
  using OnCharge = std::function<void(const tally_key&, std::span<const tally_entry>)>;
  using OnNotice = std::function<void(const tally_notice&, std::string_view name)>;

  /// `cpus` is one more than the highest possible CPU number.
  static Result<std::unique_ptr<BpfProgram>> load(const MeterTarget& target, std::size_t events,
                                                  std::size_t cpus);
  BpfProgram(const BpfProgram&) = delete;
  BpfProgram& operator=(const BpfProgram&) = delete;
  ~BpfProgram();

  /// Whether the kernel gives the program enabled and running times. If not, its charges claim that
  /// the counters ran all the time, and the caller must verify that.
  [[nodiscard]] bool has_times() const { return settings_.has_times != 0; }

  /// Starts counting on a CPU. `counters` has a descriptor for each event, or -1.
  Result<void> start(int cpu, std::span<const int> counters);
  void stop(int cpu);

  /// Charges a CPU's current time slice. Returns tally_outcome bits. Fails if the CPU is offline.
  Result<unsigned> collect(int cpu);
  /// Passes each charge to `on_charge`, and deletes it. First collect() or stop() every CPU.
  Result<void> drain(const OnCharge& on_charge);

  /// Readable while there are notices.
  [[nodiscard]] int notices_fd() const { return map_fd("notices"); }
  /// False if notices were lost since the last call.
  bool take_notices(const OnNotice& on_notice);

 private:
  BpfProgram(const Libbpf& libbpf, const tally_settings& settings, std::size_t cpus);
  Result<void> load_object();
  void size_maps();
  Result<void> attach();
  Result<void> find_tasks(const MeterTarget& target);
  Result<unsigned> run_on(int cpu, unsigned next_table);
  [[nodiscard]] int map_fd(const char* name) const;
  [[nodiscard]] std::size_t table_capacity() const;
  [[nodiscard]] std::size_t state_size() const;

  const Libbpf& call_;
  tally_settings settings_;
  std::size_t cpus_;
  std::size_t wanted_ = 0;
  bpf_object* object_ = nullptr;
  std::vector<bpf_link*> links_;
  ring_buffer* ring_ = nullptr;
  const OnNotice* on_notice_ = nullptr;
  int collector_ = -1;
  unsigned table_ = 0;  ///< The table that the CPUs write to until they are collected.
  std::uint64_t lost_notices_ = 0;
  std::vector<tally_key> keys_;  ///< With `entries_`, a buffer for one batch of charges.
  std::vector<tally_entry> entries_;
};

}  // namespace perftally::bpf
