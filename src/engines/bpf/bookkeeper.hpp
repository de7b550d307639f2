// Moves the BPF program's bookings into accounts: at each read, and whenever the program asks.
#pragma once

#include <mutex>
#include <set>

#include "engines/bpf/cgroup_accounts.hpp"
#include "engines/bpf/program.hpp"
#include "os/kernel.hpp"
#include "os/worker.hpp"

namespace perftally::bpf {

struct Books {
  std::vector<Statement> statements;  ///< One without a name, unless the target has cgroups.
  std::set<int> incomplete;           ///< The CPUs on which a slice could not be booked.
  std::set<int> misbooked;            ///< CPUs on which one cgroup may have some of another's work.
  std::set<int> collected;            ///< Those whose running slice is included.
  std::uint64_t collected_ns = 0;     ///< Just after that. Adding the bookings up takes longer.
  std::vector<std::string> notes;
};

class Bookkeeper {
 public:
  static Result<std::unique_ptr<Bookkeeper>> open(const MeterTarget& target, std::size_t events,
                                                  std::size_t cpus, os::Kernel& kernel);

  /// As in Program.
  [[nodiscard]] bool has_times() const { return program_->has_times(); }
  Result<void> start(int cpu, std::span<const int> counters);
  void stop(int cpu);

  /// All that was booked since the last call.
  Books close_books();

 private:
  Bookkeeper(std::unique_ptr<Program> program, os::Kernel& kernel);
  void watch();
  bool take_notices();
  bool gather();
  void note(std::string text);

  std::mutex mutex_;
  std::unique_ptr<Program> program_;
  os::Kernel& kernel_;
  std::optional<CgroupAccounts> cgroups_;
  Account target_;
  std::map<int, std::uint64_t> since_ns_;  ///< For each started CPU, when its bookings begin.
  std::uint64_t collected_ns_ = 0;
  std::set<int> incomplete_;
  std::set<int> misbooked_;
  std::set<std::string> told_;
  std::vector<std::string> notes_;
  os::Worker worker_;
};

}  // namespace perftally::bpf
