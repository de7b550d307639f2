#include "launch/hooks.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <thread>

#include "base/text.hpp"
#include "launch/child.hpp"
#include "launch/orphans.hpp"
#include "os/kernel.hpp"
#include "os/process_info.hpp"

// A hook stays in our process group, or it could not read the terminal when `sudo` asks for a
// password. So we find its processes by ancestry, and orphans by a variable that they inherit.
namespace perftally::tool {
namespace {

/// An environment variable that marks this process's hooks, and no other process's.
std::string hook_marker() {
  return fmt::format("PERFTALLY_HOOK_{}={}", getpid(),
                     os::process_status(getpid()).value_or(os::ProcessStatus{}).start_time);
}

bool has_variable(pid_t id, std::string_view variable) {
  const std::string all = os::FileTree{}.read(fmt::format("/proc/{}/environ", id)).value_or("");
  return std::ranges::count(split(all, '\0'), variable) > 0;
}

}  // namespace

Result<void> Hooks::run(std::string_view flag, const std::string& script, ProcessState& state) {
  if (script.empty()) return {};
  std::vector<std::string> variables{hook_marker()};
  for (char** variable = environ; *variable != nullptr; ++variable)
    variables.emplace_back(*variable);
  const os::Descriptor no_input{open("/dev/null", O_RDONLY | O_CLOEXEC)};
  auto shell = Child::fork({.words = {"/bin/sh", "-c", script}, .environment = &variables},
                           no_input.get(), state);
  PERFTALLY_TRY(shell);
  shell->release();
  while (!shell->poll()) {
    reap_children_besides(*shell);
    pollfd signals{.fd = state.signals(), .events = POLLIN};
    poll(&signals, 1, -1);
    while (const auto interruption = state.next_interruption()) {
      find_children(shell->id());
      if (shell->also_received(*interruption)) continue;
      shell->send(interruption->signal);
      signal_children(interruption->signal);
    }
  }
  const int status = shell->wait(state).status;
  if (status == 0 || state.interrupted_by() != 0) return {};
  return Error{Errc::io, fmt::format("{} '{}' exited with {}", flag, script, status),
               "correct the script, or end it with `|| true` if it may fail"};
}

/// `shell` is the hook that is still running, or 0. Orphans that started their own session are
/// daemons, and are left alone.
void Hooks::find_children(pid_t shell) {
  const std::string marker = hook_marker();
  std::multimap<pid_t, std::pair<pid_t, std::string>> by_parent;
  std::vector<pid_t> parents;
  if (shell != 0) parents.push_back(shell);
  for (const std::string& name : os::FileTree{}.list("/proc")) {
    const auto id = static_cast<pid_t>(parse_signed(name).value_or(0));
    const auto process = id != 0 && id != shell ? os::process_status(id) : std::nullopt;
    if (!process) continue;
    if (process->session == getsid(0) && has_variable(id, marker)) {
      children_[id] = process->start_time;
      parents.push_back(id);
    } else {
      by_parent.emplace(process->parent, std::pair{id, process->start_time});
    }
  }
  for (std::size_t next = 0; next < parents.size(); ++next) {
    while (const auto child = by_parent.extract(parents[next])) {
      children_.insert(child.mapped());
      parents.push_back(child.mapped().first);
    }
  }
}

void Hooks::signal_children(int signal) {
  std::erase_if(children_, [&](const auto& child) {
    const auto now = os::process_status(child.first);
    return !now || now->state == 'Z' || now->start_time != child.second ||
           kill(child.first, signal) != 0;
  });
}

void Hooks::end_children() {
  find_children(0);
  signal_children(SIGTERM);
  const std::uint64_t deadline = os::monotonic_ns() + 2'000'000'000;
  while (!children_.empty() && os::monotonic_ns() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
    signal_children(SIGCONT);  // A stopped process would not handle SIGTERM.
  }
  find_children(0);
  signal_children(SIGKILL);
}

}  // namespace perftally::tool
