#include "run/orphans.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <ctime>
#include <map>
#include <thread>

#include "base/text.hpp"
#include "os/process_info.hpp"
#include "run/process_entry.hpp"
#include "run/resource_usage.hpp"

namespace perftally::run {
namespace {

using namespace std::chrono_literals;

constexpr const char* list_of_children = "/proc/thread-self/children";

std::vector<pid_t> children_besides(const Child& running) {
  const std::string list = os::FileTree{}.read(list_of_children).value_or("");
  std::vector<pid_t> children;
  for (const std::string_view word : split(list, ' ')) {
    const auto child = static_cast<pid_t>(parse_signed(word).value_or(0));
    if (child > 0 && !running.owns(child)) children.push_back(child);
  }
  return children;
}

bool reap_if_ended(pid_t child) { return waitpid(child, nullptr, WNOHANG) == child; }

std::chrono::nanoseconds cpu_time_of(pid_t process) {
  clockid_t clock = 0;
  timespec time{};
  if (clock_getcpuclockid(process, &clock) == 0) clock_gettime(clock, &time);
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

/// The kernel is tearing it down, or it has yet to act on a signal to end.
bool is_dying(pid_t process, const ProcessEntry& entry) {
  const auto is_pending = [&](const char* label) {
    const auto signals = parse_unsigned(os::status_field({}, std::to_string(process), label), 16);
    constexpr std::uint64_t fatal =
        (1U << SIGHUP | 1U << SIGINT | 1U << SIGKILL | 1U << SIGTERM) >> 1;
    return (signals.value_or(0) & fatal) != 0;
  };
  return entry.exiting || is_pending("ShdPnd:") || is_pending("SigPnd:");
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
  // Without the list we could not reap them.
  if (os::FileTree{}.exists(list_of_children)) prctl(PR_SET_CHILD_SUBREAPER, 1);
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
  if (wait4(orphan, nullptr, WNOHANG, &used) == orphan) usage_ = combine_usage(usage_, used, 1);
}

// A process that has just closed the pipe which the command read is about to exit. It is told from
// one that goes on by CPU time, so that a busy machine gives the same answer.
std::optional<std::string> Orphans::survivor() {
  struct FirstSight {
    std::chrono::nanoseconds cpu_time;
    bool dying;
  };
  std::map<pid_t, FirstSight> seen;
  const auto start = std::chrono::steady_clock::now();
  for (auto orphans = other_children(); !orphans.empty(); orphans = other_children()) {
    const auto waited = std::chrono::steady_clock::now() - start;
    for (const pid_t orphan : orphans) {
      const ProcessEntry entry = ProcessEntry::of(orphan).value_or(ProcessEntry{});
      const auto cpu_time = cpu_time_of(orphan);
      if (!seen.contains(orphan)) seen[orphan] = {cpu_time, is_dying(orphan, entry)};
      const bool goes_on =
          cpu_time - seen[orphan].cpu_time > 2ms || (entry.state == 'S' && waited > 20ms);
      if ((goes_on && !seen[orphan].dying) || waited > 1s) return entry.name;
      reap(orphan);
    }
    std::this_thread::sleep_for(200us);
  }
  return std::nullopt;
}

}  // namespace perftally::run
