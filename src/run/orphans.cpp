#include "run/orphans.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <ctime>
#include <map>
#include <thread>

#include "base/text.hpp"
#include "os/process_info.hpp"
#include "run/resource_usage.hpp"

namespace perftally::run {
namespace {

using namespace std::chrono_literals;

std::chrono::nanoseconds cpu_time_of(pid_t process) {
  clockid_t clock = 0;
  timespec time{};
  if (clock_getcpuclockid(process, &clock) == 0) clock_gettime(clock, &time);
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

bool is_asleep(pid_t process) {
  return os::status_field({}, std::to_string(process), "State:").starts_with('S');
}

}  // namespace

Orphans::Orphans(const Child& command) : command_(command) {
  for (const pid_t child : other_children()) {
    if (waitpid(child, nullptr, WNOHANG) != child) older_.insert(child);
  }
  prctl(PR_SET_CHILD_SUBREAPER, 1);
}

Orphans::~Orphans() { prctl(PR_SET_CHILD_SUBREAPER, 0); }

std::vector<pid_t> Orphans::other_children() const {
  const std::string list = os::FileTree{}.read("/proc/thread-self/children").value_or("");
  std::vector<pid_t> children;
  for (const std::string_view word : split(list, ' ')) {
    const auto child = static_cast<pid_t>(parse_signed(word).value_or(0));
    if (child > 0 && !command_.owns(child) && !older_.contains(child)) children.push_back(child);
  }
  return children;
}

std::vector<pid_t> Orphans::reap() {
  for (;;) {
    std::vector<pid_t> running = other_children();
    const auto reaped = std::erase_if(running, [&](pid_t orphan) {
      rusage used{};
      if (wait4(orphan, nullptr, WNOHANG, &used) != orphan) return false;
      usage_ = combine_usage(usage_, used, 1);
      return true;
    });
    if (reaped == 0) return running;  // Otherwise they may have left us children of their own.
  }
}

std::vector<pid_t> Orphans::survivors() {
  const auto start = std::chrono::steady_clock::now();
  std::map<pid_t, std::chrono::nanoseconds> cpu_at_start;
  for (;; std::this_thread::sleep_for(1ms)) {
    std::vector<pid_t> running = reap();
    const auto waited = std::chrono::steady_clock::now() - start;
    // By CPU time, so that a busy machine gives the same answer.
    const auto goes_on = [&](pid_t orphan) {
      const auto used = cpu_time_of(orphan);
      return used - cpu_at_start.try_emplace(orphan, used).first->second > 10ms;
    };
    if (running.empty() || waited > 500ms || std::ranges::any_of(running, goes_on) ||
        (waited > 20ms && std::ranges::all_of(running, is_asleep)))
      return running;
  }
}

}  // namespace perftally::run
