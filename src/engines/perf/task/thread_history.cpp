#include "engines/perf/task/thread_history.hpp"

#include <algorithm>
#include <cerrno>

#include "engines/perf_event/attributes.hpp"
#include "engines/perf_event/diagnosis.hpp"
#include "os/process_info.hpp"

namespace perftally::perf {
namespace {

struct ThreadRecord {
  std::uint32_t type = 0;
  std::uint64_t time = 0;
  pid_t thread = 0;
  pid_t creator = 0;
  std::string name;
};

/// FORK and EXIT hold pid, ppid, tid, ptid; COMM holds pid, tid, name. All end with the time.
ThreadRecord parse(std::uint32_t type, std::span<const std::byte> body) {
  ThreadRecord change{.type = type,
                      .time = perf_event::field<std::uint64_t>(body, body.size() - 8)};
  if (type != PERF_RECORD_COMM) {
    change.thread = perf_event::field<pid_t>(body, 8);
    change.creator = perf_event::field<pid_t>(body, 12);
  } else if (body.size() > 16) {
    const auto* name = reinterpret_cast<const char*>(body.data() + 8);
    change.thread = perf_event::field<pid_t>(body, 4);
    change.name = {name, strnlen(name, body.size() - 16)};
  }
  return change;
}

}  // namespace

Result<ThreadHistory> ThreadHistory::open(pid_t process, os::Kernel& kernel,
                                          const events::Machine& machine) {
  perf_event_attr attributes = perf_event::dummy_event();
  attributes.inherit = true;
  attributes.comm = true;
  attributes.task = true;
  attributes.sample_id_all = true;
  attributes.sample_type = PERF_SAMPLE_TIME;
  attributes.watermark = true;
  attributes.wakeup_watermark = 1;

  ThreadHistory history;
  history.threads_[process] = {};
  // The kernel gives an inherited event a ring only if it is tied to a CPU.
  const os::CpuList cpus = os::online_cpus(machine.files);
  for (const int cpu : cpus) {
    const int fd = kernel.perf_event_open(attributes, process, cpu, -1);
    if (fd == -EMFILE) return perf_event::out_of_descriptors(cpus.size());
    if (fd < 0) return perf_event::diagnose({.errno_value = -fd}, kernel, machine);
    auto ring = perf_event::Ring::map(history.events_.emplace_back(fd).get(), 16, kernel);
    PERFTALLY_TRY(ring);
    history.rings_.push_back(std::move(*ring));
  }
  return history;
}

std::vector<int> ThreadHistory::descriptors() const {
  std::vector<int> all(events_.size());
  std::ranges::transform(events_, all.begin(), &os::Descriptor::get);
  return all;
}

std::vector<pid_t> ThreadHistory::update() {
  std::vector<ThreadRecord> changes;
  for (perf_event::Ring& ring : rings_) {
    ring.drain([&](std::uint32_t type, std::span<const std::byte> body) {
      lost_records_ = lost_records_ || type == PERF_RECORD_LOST;
      if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT || type == PERF_RECORD_COMM) {
        changes.push_back(parse(type, body));
      }
    });
  }
  std::ranges::stable_sort(changes, {}, &ThreadRecord::time);

  std::vector<pid_t> changed;
  for (ThreadRecord& change : changes) {
    Thread& thread = threads_[change.thread];
    if (change.type == PERF_RECORD_COMM) {
      thread.name = std::move(change.name);
      continue;
    }
    changed.push_back(change.thread);
    thread.ended = change.type == PERF_RECORD_EXIT;
    const auto creator = threads_.find(change.creator);
    if (!thread.ended && thread.name.empty() && creator != threads_.end()) {
      thread.name = creator->second.name;
    }
  }
  return changed;
}

}  // namespace perftally::perf
