// The BPF program of kernel/program.c, loaded and attached. Only descriptors keep it there.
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

class Program {
 public:
  using OnBooking = std::function<void(const tally_key&, std::span<const tally_entry>)>;
  using OnNotice = std::function<void(const tally_notice&, std::string_view name)>;

  /// `cpus` is one more than the highest CPU that the machine can have.
  static Result<std::unique_ptr<Program>> load(const MeterTarget& target, std::size_t events,
                                               std::size_t cpus);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  /// If not, bookings claim that their counters ran throughout, and the caller must check that.
  [[nodiscard]] bool has_times() const { return settings_.has_times != 0; }

  /// Starts booking on a CPU. `counters` has a descriptor for each event, or -1.
  Result<void> start(int cpu, std::span<const int> counters);
  void stop(int cpu);

  /// Books a CPU's running slice. Gives bits of tally_outcome; fails if the CPU is offline.
  Result<unsigned> collect(int cpu);
  /// Hands over what was booked, and forgets it. Each CPU must have been collected or stopped.
  Result<void> drain(const OnBooking& on_booking);

  /// Readable while there are notices.
  [[nodiscard]] int notices_fd() const { return map_fd("notices"); }
  /// False if some were lost since the last call.
  bool take_notices(const OnNotice& on_notice);

 private:
  Program(const Libbpf& libbpf, const tally_settings& settings, std::size_t cpus);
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
  unsigned table_ = 0;  ///< Where the CPUs book until they are collected.
  std::uint64_t lost_notices_ = 0;
  std::vector<tally_key> keys_;  ///< With `entries_`, room for a batch of bookings.
  std::vector<tally_entry> entries_;
};

}  // namespace perftally::bpf
