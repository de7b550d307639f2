#include "engines/perf/thread_log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <set>

#include "engines/perf/diagnosis.hpp"

namespace perftally::perf {
namespace {

template <class T>
T field(std::span<const std::byte> body, std::size_t offset) {
  T value{};
  if (offset <= body.size() && sizeof value <= body.size() - offset) {
    std::memcpy(&value, body.data() + offset, sizeof value);
  }
  return value;
}

perf_event_attr naming_event() {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_DUMMY;
  attributes.exclude_kernel = true;
  attributes.exclude_hv = true;
  attributes.inherit = true;
  attributes.comm = true;
  attributes.task = true;
  attributes.sample_id_all = true;
  attributes.sample_type = PERF_SAMPLE_TIME;
  return attributes;
}

Usage without(Usage total, const Usage& part) {
  total.raw -= std::min(total.raw, part.raw);
  total.enabled_ns -= std::min(total.enabled_ns, part.enabled_ns);
  total.running_ns -= std::min(total.running_ns, part.running_ns);
  return total;
}

}  // namespace

Result<ThreadLog> ThreadLog::open(const Session& session, const Target& target, os::Kernel& kernel,
                                  const events::Machine& machine) {
  const std::size_t counters = session.layout()->counters.size();
  ThreadLog log{target.threads.front()};
  log.reported_.resize(counters);
  for (const int cpu : target.tied_to) {
    const int fd = kernel.perf_event_open(naming_event(), log.process_, cpu, -1);
    if (fd == -EMFILE) return out_of_descriptors(counters + target.tied_to.size());
    if (fd < 0) return diagnose({.errno_value = -fd}, kernel, machine);
    auto ring = Ring::map(log.naming_events_.emplace_back(fd).get(), 8, kernel);
    PERFTALLY_TRY(ring);
    log.naming_rings_.push_back(std::move(*ring));
  }
  // Threads report from whichever CPU they end on, and the kernel orders only the reports of one
  // counter. So counters cannot share a ring.
  for (std::size_t counter = 0; counter < counters; ++counter) {
    auto ring = Ring::map(session.descriptor(counter), 4, kernel);
    PERFTALLY_TRY(ring);
    log.exit_rings_.push_back(std::move(*ring));
  }
  return log;
}

void ThreadLog::drain() {
  for (Ring& ring : naming_rings_) {
    ring.drain([&](std::uint32_t type, auto body) { take_naming(type, body); });
  }
  for (std::size_t counter = 0; counter < exit_rings_.size(); ++counter) {
    exit_rings_[counter].drain(
        [&](std::uint32_t type, auto body) { take_exit(counter, type, body); });
  }
}

void ThreadLog::take_naming(std::uint32_t type, std::span<const std::byte> body) {
  if (type == PERF_RECORD_FORK) {  // pid, ppid, tid, ptid, time
    namings_.push_back({.time = field<std::uint64_t>(body, 16),
                        .thread = field<pid_t>(body, 8),
                        .creator = field<pid_t>(body, 12)});
  } else if (type == PERF_RECORD_COMM && body.size() > 16) {  // pid, tid, name, time
    const auto* name = reinterpret_cast<const char*>(body.data() + 8);
    namings_.push_back({.time = field<std::uint64_t>(body, body.size() - 8),
                        .thread = field<pid_t>(body, 4),
                        .name = {name, strnlen(name, body.size() - 16)}});
  }
}

void ThreadLog::take_exit(std::size_t counter, std::uint32_t type,
                          std::span<const std::byte> body) {
  if (type == PERF_RECORD_LOST) lost_records_ = true;
  if (type != PERF_RECORD_READ) return;  // pid, tid, value, enabled, running
  reported_[counter][field<pid_t>(body, 4)] += {.raw = field<std::uint64_t>(body, 8),
                                                .enabled_ns = field<std::uint64_t>(body, 16),
                                                .running_ns = field<std::uint64_t>(body, 24)};
}

std::map<pid_t, std::string> ThreadLog::replay_names() {
  std::ranges::stable_sort(namings_, {}, &Naming::time);
  std::map<pid_t, std::string> names{{process_, ""}};
  for (const Naming& naming : namings_) {
    names[naming.thread] = naming.creator != 0 ? names[naming.creator] : naming.name;
  }
  for (const auto& reported : reported_) {
    for (const auto& entry : reported) names.try_emplace(entry.first);
  }
  return names;
}

std::vector<ThreadCounts> ThreadLog::split(const Session& session, const Snapshot& end,
                                           std::vector<std::string>& notes) {
  drain();
  const std::map<pid_t, std::string> names = replay_names();
  const Layout& layout = *session.layout();

  std::set<pid_t> merged;  // Threads whose counts cannot be told apart.
  for (std::size_t counter = 0; counter < reported_.size(); ++counter) {
    std::map<pid_t, Usage>& reported = reported_[counter];
    Usage rest = session.usage(counter, session.origin(), end);
    for (auto& [thread, usage] : reported) {
      rest = without(rest, usage);
      usage.fault = rest.fault;
    }
    std::vector<pid_t> silent;
    for (const auto& entry : names) {
      if (!reported.contains(entry.first)) silent.push_back(entry.first);
    }
    if (silent.size() > 1) merged.insert(silent.begin(), silent.end());
    reported[silent.size() == 1 ? silent.front() : process_] += rest;
  }
  if (!merged.empty() || lost_records_) {
    notes.push_back(fmt::format(
        "some threads had not ended, or their reports were lost; their counts are in thread {}",
        process_));
  }

  std::vector<ThreadCounts> threads;
  for (const auto& entry : names) {
    const pid_t thread = entry.first;
    ThreadCounts& row = threads.emplace_back(ThreadCounts{.thread = thread, .name = entry.second});
    for (std::size_t event = 0; event < layout.events.size(); ++event) {
      const Usage usage =
          layout.total(event, [&](std::size_t counter) { return reported_[counter][thread]; });
      Count count = layout.count(event, usage);
      if (usage.enabled_ns == 0 && merged.contains(thread) &&
          !layout.events[event].counters.empty()) {
        count = {count.label(), unavailable(fmt::format("counted with thread {}", process_))};
      }
      row.counts.push_back(std::move(count));
    }
  }
  return threads;
}

}  // namespace perftally::perf
