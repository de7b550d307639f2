// Sees where the kernel stops counting a process: at the exec of a privileged program.
//
// That exec writes its COMM record and then, since the kernel detaches all events, an EXIT record.
// Any other exec maps its program in between, which writes an MMAP record.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engines/perf/ring.hpp"
#include "os/descriptor.hpp"

namespace perftally::run {

constexpr const char* privileged_exec_reason =
    "the kernel stops counting at the exec of a setuid, setgid or unreadable program; fix: run "
    "perftally as the user that it becomes";

class ExecWatch {
 public:
  /// Empty if the kernel refuses, or if it would take too many descriptors.
  static std::optional<ExecWatch> open(std::span<const pid_t> threads, bool inherit,
                                       const os::CpuList& cpus);

  /// Call update() when one of these is ready to read.
  [[nodiscard]] std::vector<int> descriptors() const;
  /// It stops watching, and closes the descriptors, once new tasks come so fast that copying its
  /// events into each would show in the counts.
  void update();
  [[nodiscard]] bool is_watching() const { return !events_.empty(); }
  /// The name of the first program that went uncounted.
  [[nodiscard]] const std::optional<std::string>& uncounted() const { return uncounted_; }

 private:
  struct Step {
    std::uint32_t type = 0;
    std::uint64_t time = 0;
    pid_t thread = 0;
    std::string program;
  };
  bool costs_too_much();
  bool take_records(perf::Ring& ring);
  void follow(const Step& step, bool has_gap);

  std::vector<os::Descriptor> events_;
  std::vector<perf::Ring> rings_;
  std::vector<Step> waiting_;      ///< Too new: an earlier step may still be in another CPU's ring.
  std::map<pid_t, Step> loading_;  ///< Threads whose program is not mapped yet.
  std::optional<std::string> uncounted_;
  std::uint64_t cpu_time_ns_ = 0;  ///< Of all the tasks, when it was last read.
  std::uint64_t forks_ = 0;
};

}  // namespace perftally::run
