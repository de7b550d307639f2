// Collects the counts that the BPF program has charged to each subject (a cgroup, or else the whole
// target). This happens at each read, and on a worker thread whenever the program's tables fill up.
#pragma once

#include <mutex>
#include <set>

#include "engines/bpf/cgroup_tree.hpp"
#include "engines/bpf/program.hpp"
#include "os/kernel.hpp"
#include "os/worker.hpp"

namespace perftally::bpf {

/// What was counted between two calls of Collector::take().
struct Collection {
  /// One element for each cgroup. Without cgroups, a single element that has no name.
  std::vector<SubjectUsage> subjects;
  std::set<int> incomplete;        ///< The CPUs on which a time slice could not be recorded.
  std::set<int> misattributed;     ///< The CPUs on which work may be charged to the wrong cgroup.
  std::set<int> collected;         ///< The CPUs whose current time slice is included.
  std::uint64_t collected_ns = 0;  ///< The clock just after those slices were ended.
  std::set<std::string> notes;
};

class Collector {
 public:
  static Result<std::unique_ptr<Collector>> open(const MeterTarget& target, std::size_t events,
                                                 std::size_t cpus, os::Kernel& kernel);

  /// These three call the BpfProgram functions of the same names.
  [[nodiscard]] bool has_times() const { return program_->has_times(); }
  Result<void> start(int cpu, std::span<const int> counters);
  void stop(int cpu);

  Collection take();

 private:
  Collector(std::unique_ptr<BpfProgram> program, os::Kernel& kernel)
      : program_(std::move(program)), kernel_(kernel) {}
  void watch();
  bool take_notices();
  bool collect();

  std::mutex mutex_;
  std::unique_ptr<BpfProgram> program_;
  os::Kernel& kernel_;
  std::optional<CgroupTree> cgroups_;
  UsageByCpu target_;
  std::map<int, std::uint64_t> since_ns_;  ///< For each started CPU, when it was last collected.
  Collection pending_;  ///< Without `subjects` and `collected`, which take() fills in.
  os::Worker worker_;
};

}  // namespace perftally::bpf
