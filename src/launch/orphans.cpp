#include "launch/orphans.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <map>
#include <thread>

#include "base/text.hpp"
#include "os/process_info.hpp"

namespace perftally::tool {
namespace {

using namespace std::chrono_literals;

std::vector<pid_t> children_besides(const Child& running) {
  std::vector<pid_t> children = os::children_of("thread-self");
  std::erase_if(children, [&](pid_t child) { return running.owns(child); });
  return children;
}

bool reap_if_ended(pid_t child) { return waitpid(child, nullptr, WNOHANG) == child; }

std::chrono::nanoseconds cpu_time_of(pid_t process) {
  clockid_t clock = 0;
  timespec time{};
  if (clock_getcpuclockid(process, &clock) == 0) clock_gettime(clock, &time);
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

/// Whether the process is exiting, or has a fatal signal pending.
bool is_dying(pid_t process, const os::ProcessStatus& status) {
  const auto is_pending = [&](const char* label) {
    const auto signals = parse_unsigned(os::status_field({}, std::to_string(process), label), 16);
    constexpr std::uint64_t fatal =
        (1U << SIGHUP | 1U << SIGINT | 1U << SIGKILL | 1U << SIGTERM) >> 1;
    return (signals.value_or(0) & fatal) != 0;
  };
  return status.exiting || is_pending("ShdPnd:") || is_pending("SigPnd:");
}

/// The pipes that a process may read, by name, each with a path that opens it.
std::map<std::string, std::string> pipes_read_by(pid_t process) {
  std::map<std::string, std::string> pipes;
  const std::string directory = fmt::format("/proc/{}/fd/", process);
  for (const std::string& number : os::FileTree{}.list(directory)) {
    const std::string path = directory + number;
    std::error_code gone;
    const std::string name = std::filesystem::read_symlink(path, gone);
    struct stat link {};
    if (name.starts_with("pipe:") && lstat(path.c_str(), &link) == 0 &&
        (link.st_mode & S_IRUSR) != 0)
      pipes.emplace(name, path);
  }
  return pipes;
}

/// Whether the process reads a pipe that the command made and that has no writer left, as after
/// `exec > >(tee log)`.
bool is_at_end_of_input(pid_t process) {
  const auto inherited = pipes_read_by(getpid());
  return std::ranges::any_of(pipes_read_by(process), [&](const auto& pipe) {
    if (inherited.contains(pipe.first)) return false;
    const os::Descriptor reader{open(pipe.second.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
    pollfd state{.fd = reader.get()};
    return poll(&state, 1, 0) > 0 && (state.revents & POLLHUP) != 0;
  });
}

/// Python's resource tracker and fork server end with their input too, but may have closed the pipe
/// by the time we look. No public call waits for them.
bool is_python_helper(pid_t process) {
  const std::string words =
      os::FileTree{}.read(fmt::format("/proc/{}/cmdline", process)).value_or("");
  return words.find(".resource_tracker import main") != words.npos ||
         words.find(".forkserver import main") != words.npos;
}

/// How long an orphan may run after the command has ended before it counts as a survivor.
struct GracePeriod {
  std::chrono::nanoseconds cpu_time;
  std::chrono::nanoseconds if_asleep;
  std::chrono::nanoseconds at_most;
};

GracePeriod grace_period_of(pid_t orphan, const os::ProcessStatus& status, bool awaits_readers) {
  if (is_dying(orphan, status)) return {1s, 1s, 1s};
  if (awaits_readers && (is_at_end_of_input(orphan) || is_python_helper(orphan)))
    return {2s, 1s, 10s};
  return {2ms, 20ms, 1s};
}

}  // namespace

std::set<pid_t> reap_children_besides(const Child& running) {
  std::set<pid_t> alive;
  for (const pid_t child : children_besides(running)) {
    if (!reap_if_ended(child)) alive.insert(child);
  }
  return alive;
}

Orphans::Orphans(const Child& command) : command_(command), older_(reap_children_besides(command)) {
  // Adopt orphans only if the kernel lists our children, or we could not reap them.
  if (os::FileTree{}.exists("/proc/thread-self/children")) prctl(PR_SET_CHILD_SUBREAPER, 1);
}

Orphans::~Orphans() { prctl(PR_SET_CHILD_SUBREAPER, 0); }

std::vector<pid_t> Orphans::other_children() const {
  std::vector<pid_t> children = children_besides(command_);
  std::erase_if(children, [&](pid_t child) { return older_.contains(child); });
  return children;
}

void Orphans::reap() {
  std::erase_if(older_, reap_if_ended);
  for (const pid_t orphan : other_children()) reap(orphan);
}

void Orphans::reap(pid_t orphan) {
  rusage used{};
  if (wait4(orphan, nullptr, WNOHANG, &used) == orphan) usage_ = add_usage(usage_, used, 1);
}

// An orphan that has just closed the pipe which the command read is usually about to exit. Its
// grace period is in CPU time, not elapsed time, so that a busy machine gives the same answer.
std::optional<std::string> Orphans::survivor(bool awaits_readers) {
  struct FirstSight {
    std::chrono::nanoseconds cpu_time;
    GracePeriod grace;
  };
  std::map<pid_t, FirstSight> seen;
  const auto start = std::chrono::steady_clock::now();
  for (auto orphans = other_children(); !orphans.empty(); orphans = other_children()) {
    const auto waited = std::chrono::steady_clock::now() - start;
    for (const pid_t orphan : orphans) {
      const os::ProcessStatus status = os::process_status(orphan).value_or(os::ProcessStatus{});
      const auto cpu_time = cpu_time_of(orphan);
      if (!seen.contains(orphan))
        seen[orphan] = {cpu_time, grace_period_of(orphan, status, awaits_readers)};
      FirstSight& first = seen[orphan];
      const auto is_over = [&] {
        const GracePeriod& grace = first.grace;
        return cpu_time - first.cpu_time > grace.cpu_time ||
               waited > (status.state == 'S' ? grace.if_asleep : grace.at_most);
      };
      // Check again: a newly forked process may have held its pipe's write end when first seen.
      if (is_over()) first.grace = grace_period_of(orphan, status, awaits_readers);
      if (is_over()) return status.name;
      reap(orphan);
    }
    std::this_thread::sleep_for(200us);
  }
  return std::nullopt;
}

}  // namespace perftally::tool
