#include "engines/perf/task/exit_reports.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <set>

#include "engines/perf/task/thread_history.hpp"
#include "engines/perf_event/diagnosis.hpp"
#include "os/process_info.hpp"

namespace perftally::perf {
namespace {

Usage without(Usage total, const Usage& part) {
  total.raw -= std::min(total.raw, part.raw);
  total.enabled_ns -= std::min(total.enabled_ns, part.enabled_ns);
  total.running_ns -= std::min(total.running_ns, part.running_ns);
  return total;
}

/// When it switches between two tasks whose events are all inherited, the kernel swaps their
/// counters, and then swaps the values back pair by pair. The first thread's events are in another
/// order than its children's, so the values would get mixed up. One event that is not inherited
/// turns that optimisation off.
os::Descriptor pin_counters_to(pid_t thread, os::Kernel& kernel) {
  return os::Descriptor{kernel.perf_event_open(perf_event::dummy_event(), thread, -1, -1)};
}

class ExitReports final : public ThreadSplitter {
 public:
  ExitReports(const Session& session, pid_t process, os::Descriptor anchor, ThreadHistory history,
              std::vector<perf_event::Ring> rings)
      : session_(session),
        process_(process),
        anchor_(std::move(anchor)),
        history_(std::move(history)),
        rings_(std::move(rings)),
        reported_(rings_.size()) {}

  // A thread reports when it ends, and the history's descriptors wake us then.
  [[nodiscard]] std::vector<int> descriptors() const override { return history_.descriptors(); }

  void update() override {
    history_.update();
    for (std::size_t counter = 0; counter < rings_.size(); ++counter) {
      rings_[counter].drain([&](std::uint32_t type, std::span<const std::byte> body) {
        if (type != PERF_RECORD_READ) return;  // pid, tid, value, enabled, running
        reported_[counter][perf_event::field<pid_t>(body, 4)] +=
            {.raw = perf_event::field<std::uint64_t>(body, 8),
             .enabled_ns = perf_event::field<std::uint64_t>(body, 16),
             .running_ns = perf_event::field<std::uint64_t>(body, 24)};
      });
    }
  }

  std::vector<ThreadCounts> totals(const Snapshot& end, std::vector<std::string>& notes) override {
    update();
    std::set<pid_t> merged;
    for (std::size_t counter = 0; counter < reported_.size(); ++counter) {
      assign_the_rest(counter, end, merged);
    }
    if (!merged.empty() || history_.lost_records()) {
      merged.insert(process_);
      notes.emplace_back(
          "some threads had not ended, or their reports were lost; they and the first thread are "
          "unattributed");
    }
    std::vector<ThreadCounts> rows;
    for (const auto& [id, thread] : history_.threads()) {
      rows.push_back({id, thread.name, counts_of(id, merged.contains(id)), merged.contains(id)});
    }
    return rows;
  }

 private:
  /// The first thread holds the original counter, and does not report: its share is what is left.
  void assign_the_rest(std::size_t counter, const Snapshot& end, std::set<pid_t>& merged) {
    std::map<pid_t, Usage>& reported = reported_[counter];
    Usage rest = session_.usage(counter, session_.origin(), end);
    for (auto& [thread, usage] : reported) {
      usage.fault = rest.fault;
      if (history_.threads().contains(thread)) rest = without(rest, usage);
    }
    for (const auto& entry : history_.threads()) {
      if (entry.first != process_ && !reported.contains(entry.first)) merged.insert(entry.first);
    }
    reported[process_] += rest;
  }

  std::vector<Count> counts_of(pid_t thread, bool merged) {
    const perf_event::Layout& layout = *session_.layout();
    std::vector<Count> counts;
    for (std::size_t event = 0; event < layout.events.size(); ++event) {
      const auto usage_of = [&](std::size_t counter) { return reported_[counter][thread]; };
      Count count = layout.count(event, layout.total(event, usage_of));
      if (merged && !layout.events[event].counters.empty()) {
        count = {count.label(), unavailable("it cannot be told apart from other threads")};
      }
      counts.push_back(std::move(count));
    }
    return counts;
  }

  const Session& session_;
  pid_t process_;
  os::Descriptor anchor_;
  ThreadHistory history_;
  std::vector<perf_event::Ring> rings_;           ///< For each counter.
  std::vector<std::map<pid_t, Usage>> reported_;  ///< For each counter.
};

}  // namespace

bool kernel_reports_exits(os::Kernel& kernel, const events::Machine& machine) {
  if (machine.emulated_pmu) return false;  // The kernel never sees emulated counts.
  const os::Descriptor anchor = pin_counters_to(0, kernel);
  perf_event_attr attributes = perf_event::dummy_event();
  attributes.inherit = true;
  attributes.inherit_stat = true;
  const os::Descriptor event{
      kernel.perf_event_open(attributes, 0, os::online_cpus(machine.files).front(), -1)};
  auto ring = perf_event::Ring::map(event.get(), 1, kernel);
  if (!ring) return false;

  const pid_t child = fork();
  if (child == 0) _exit(0);
  if (child > 0) TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  bool reported = false;
  ring->drain([&](std::uint32_t type, auto) { reported = reported || type == PERF_RECORD_READ; });
  return reported;
}

Result<std::unique_ptr<ThreadSplitter>> split_by_exit_reports(const Session& session, pid_t process,
                                                              os::Kernel& kernel,
                                                              const events::Machine& machine) {
  auto history = ThreadHistory::open(process, kernel, machine);
  PERFTALLY_TRY(history);
  os::Descriptor anchor = pin_counters_to(process, kernel);
  if (!anchor) return perf_event::out_of_descriptors(session.layout()->counters.size() + 1);
  // Threads report from whichever CPU they end on, and the kernel orders only the reports of one
  // counter. So counters cannot share a ring.
  std::vector<perf_event::Ring> rings;
  for (std::size_t counter = 0; counter < session.layout()->counters.size(); ++counter) {
    auto ring = perf_event::Ring::map(session.descriptor(counter), 8, kernel);
    PERFTALLY_TRY(ring);
    rings.push_back(std::move(*ring));
  }
  return {std::make_unique<ExitReports>(session, process, std::move(anchor), std::move(*history),
                                        std::move(rings))};
}

}  // namespace perftally::perf
