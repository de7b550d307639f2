// A machine whose CPUs have modelled PMUs, reached through a fake /dev/cpu/N/msr.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engines/direct/model/pmu_model.h"
#include "os/descriptor.hpp"
#include "os/processors.hpp"
#include "support/files.hpp"

namespace perftally::testing {

/// `cpus` cores of a preset of pmu_model.h.
std::vector<pmu_model> preset_cpus(const std::string& name, std::size_t cpus = 2);
/// One for each CPU in the output of `cpuid -r`.
std::vector<pmu_model> dumped_cpus(const std::string& path);

/// While it lives it is also os::Processors::host(), which aborts when there is none: a program
/// that links this cannot reach the real registers.
///
/// At first nothing is in the way: rdpmc is 2, and there is no watchdog and no lockdown. The models
/// and the threads' places lie in shared memory, so a forked child is on the same machine.
class FakeProcessors : public os::Processors {
 public:
  explicit FakeProcessors(std::span<const pmu_model> cpus);
  explicit FakeProcessors(const std::string& preset, std::size_t cpus = 2)
      : FakeProcessors(preset_cpus(preset, cpus)) {}
  /// For a program that a test starts: the test's machine, whose files().locate("") is `root`.
  /// It cannot change the files.
  struct Existing {
    std::string root;
  };
  explicit FakeProcessors(const Existing& machine);
  FakeProcessors(const FakeProcessors&) = delete;
  FakeProcessors& operator=(const FakeProcessors&) = delete;
  ~FakeProcessors() override;

  [[nodiscard]] int cpu_count() const { return cpu_count_; }
  pmu_model& model(int cpu);
  /// Of the CPU that the caller is on. Safe in a signal handler.
  pmu_model& model() { return model(current()); }

  /// Each changes the file that the kernel has for it. The last two also deny writes as it does.
  void set_rdpmc(int setting);
  void set_watchdog(bool on);
  void set_lockdown(bool on);
  void set_allow_writes(std::string_view setting);  ///< "on", "off" or "default".
  void unload_msr_module();
  /// For any other file. Paths are absolute.
  void write_file(std::string_view path, std::string_view text);
  void remove_file(std::string_view path);

  /// The calling thread leaves its CPU, and comes back.
  void preempt();
  /// It goes on on `cpu`, whatever its affinity.
  void migrate(int cpu);

  /// An errno for every such call, or 0. To fail one access, see pmu_model_fail_write().
  int read_error = 0;
  int write_error = 0;
  int affinity_error = 0;
  std::map<std::string, int> open_errors;  ///< By path.
  bool lacks_rdpmc = false;                ///< As under some hypervisors.

  int open_device(const std::string& path) override;
  int ioctl(int device, unsigned long request, void* argument) override;
  int read_msr(int device, std::uint32_t address, std::uint64_t& value) override;
  int write_msr(int device, std::uint32_t address, std::uint64_t value) override;
  os::CpuidLeaf cpuid(std::uint32_t leaf, std::uint32_t subleaf) override;
  bool rdpmc_faults() override { return lacks_rdpmc; }
  std::uint64_t rdpmc(std::uint32_t operand) override;
  void run_known_loop(void (*loop)()) override;
  int current() override;
  os::CpuList affinity(pid_t id) override;
  int set_affinity(pid_t id, const os::CpuList& cpus) override;
  std::uint64_t context_switches() override;
  const os::FileTree& files() override { return files_; }

 private:
  struct Thread;
  struct Shared;

  /// One that is new to us starts with the CPU and affinity of the thread that made the machine.
  Thread& thread(pid_t id);
  void map_memory();
  pmu_model* model_behind(int device);

  int cpu_count_;
  Shared* shared_;
  FakeProcessors* outer_;
  os::Descriptor memory_;
  std::unique_ptr<TempDir> root_;
  os::FileTree files_;
  std::vector<std::string> pmu_names_;
  bool locked_down_ = false;
  bool writes_allowed_ = true;
};

}  // namespace perftally::testing
