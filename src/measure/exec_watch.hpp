// Notices when the kernel stops counting a process, as it does at the exec of a privileged program.
//
// Such an exec writes its COMM record and then, since the kernel detaches all events, an EXIT
// record. Any other exec maps its program in between, which writes an MMAP record.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engines/perf_event/ring.hpp"
#include "os/descriptor.hpp"

namespace perftally::tool {

constexpr const char* privileged_exec_reason =
    "the kernel stops counting at the exec of a setuid, setgid or unreadable program; fix: run "
    "perftally as the user that it becomes";

class ExecWatch {
 public:
  /// If the threads cannot be watched, shortfall() says so.
  ExecWatch(std::span<const pid_t> threads, bool inherit, os::CpuList cpus);
  /// Adds threads to the watch, skipping any that are watched already.
  void add(std::span<const pid_t> threads);

  /// Call update() when one of these is ready to read.
  [[nodiscard]] std::vector<int> descriptors() const;
  /// Closes the descriptors once there is a shortfall, since the counts are then flagged anyway.
  void update();
  [[nodiscard]] bool is_watching() const { return !rings_.empty(); }
  /// Why the counts lack work or may lack some, as a note for the user.
  [[nodiscard]] const std::optional<std::string>& shortfall() const { return shortfall_; }
  /// Whether a process could not reach the tool, and so counted its named regions in its own table.
  [[nodiscard]] bool saw_private_regions() const { return saw_private_regions_; }

 private:
  struct TaskRecord {
    std::uint32_t type = 0;
    std::uint64_t time = 0;
    pid_t thread = 0;
    std::string program;
  };
  Result<void> open_rings(std::span<const pid_t> threads);
  Result<void> redirect(pid_t thread);
  Result<void> map_rings();
  void close();
  void give_up(const Error& error);
  bool take_records(perf_event::Ring& ring);
  void follow(const TaskRecord& record);

  perf_event_attr watching_;
  os::CpuList cpus_;
  std::set<pid_t> threads_;
  std::vector<os::Descriptor> ring_owners_;  ///< One event for each CPU.
  std::vector<os::Descriptor> redirected_;   ///< Events that write to the ring of their CPU.
  std::vector<perf_event::Ring> rings_;
  std::vector<TaskRecord> waiting_;  ///< Too new to handle: an older record may be in another ring.
  std::map<pid_t, std::string> loading_;  ///< Programs that are not mapped yet, by thread.
  std::optional<std::string> shortfall_;
  bool saw_private_regions_ = false;
};

}  // namespace perftally::tool
