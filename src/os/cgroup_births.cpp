#include "os/cgroup_births.hpp"

#include <sys/inotify.h>

#include <array>
#include <cerrno>

namespace perftally::os {
namespace {

Error cannot_watch(int errno_value) {
  return system_error(errno_value, "cannot watch for new cgroups",
                      "raise the limits in /proc/sys/fs/inotify, or use --engine bpf");
}

}  // namespace

CgroupBirths::CgroupBirths(CgroupSelection selection)
    : selection_(std::move(selection)), inotify_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  if (!inotify_) {
    failure_ = cannot_watch(errno);
    return;
  }
  watch_tree("/", false);
  // Without the thread, take() still reads the events.
  (void)worker_.start([this] {
    std::vector<pollfd> events{{.fd = inotify_.get(), .events = POLLIN}};
    while (worker_.wait(events)) {
      const std::scoped_lock guard{mutex_};
      read_events();
    }
  });
}

CgroupBirths::News CgroupBirths::take() {
  if (!inotify_) return {.failure = failure_};
  const std::scoped_lock guard{mutex_};
  read_events();
  News news{.failure = std::exchange(failure_, {})};
  for (const auto& [name, id] : std::exchange(made_, {})) news.made.push_back({name, id});
  if (news.failure) watch_tree("/", false);
  return news;
}

void CgroupBirths::read_events() {
  alignas(inotify_event) std::array<char, 4096> buffer{};
  for (ssize_t size = 0; (size = read(inotify_.get(), buffer.data(), buffer.size())) > 0;) {
    for (const char* next = buffer.data(); next < buffer.data() + size;) {
      const auto& event = *reinterpret_cast<const inotify_event*>(next);
      next += sizeof event + event.len;
      if ((event.mask & IN_Q_OVERFLOW) != 0) failure_ = cannot_watch(ENOBUFS);
      const auto parent = watched_.find(event.wd);
      if (parent == watched_.end() || (event.mask & IN_ISDIR) == 0) continue;
      const std::string name = child_of(parent->second, event.name);
      if ((event.mask & IN_DELETE) == 0) {
        watch_tree(name, true);
        continue;
      }
      // The cgroup file system does not end the watch of a directory that it removes.
      std::erase_if(watched_, [&](const auto& watch) {
        if (watch.second != name || selection_.id_of(name)) return false;
        inotify_rm_watch(inotify_.get(), watch.first);
        return true;
      });
    }
  }
}

/// Each directory is watched before it is listed, so that a child created meanwhile is not missed.
void CgroupBirths::watch_tree(const std::string& top, bool is_new) {
  for (std::vector<std::string> waiting{top}; !waiting.empty();) {
    const std::string name = std::move(waiting.back());
    waiting.pop_back();
    if (is_new && selection_.selects(name)) made_[name] = selection_.id_of(name).value_or(0);
    if (!selection_.may_select_below(name)) continue;
    const int watch = inotify_add_watch(inotify_.get(), selection_.directory_of(name).c_str(),
                                        IN_CREATE | IN_MOVED_TO | IN_DELETE | IN_ONLYDIR);
    if (watch >= 0) watched_[watch] = name;
    if (watch < 0 && (errno == ENOSPC || errno == ENOMEM)) failure_ = cannot_watch(errno);
    std::ranges::move(selection_.children_of(name), std::back_inserter(waiting));
  }
}

}  // namespace perftally::os
