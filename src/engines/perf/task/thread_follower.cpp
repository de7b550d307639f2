#include "engines/perf/task/thread_follower.hpp"

#include <algorithm>
#include <optional>

#include "engines/perf/task/thread_history.hpp"

namespace perftally::perf {
namespace {

class ThreadFollower final : public ThreadSplitter {
 public:
  ThreadFollower(const events::Plan& plan, const perf_event::CounterTarget& command, Session first,
                 ThreadHistory history, os::Kernel& kernel, const events::Machine& machine)
      : plan_(plan),
        kernel_(kernel),
        machine_(machine),
        history_(std::move(history)),
        process_(command.threads.front()),
        layout_(first.layout()),
        counting_(command.start != perf_event::Start::on_request) {
    adopt(followed_[process_], std::move(first));
  }

  [[nodiscard]] std::vector<int> descriptors() const override { return history_.descriptors(); }

  void update() override {
    for (const pid_t id : history_.update()) {
      const bool ended = history_.threads().at(id).ended;
      const auto [place, is_new] = followed_.try_emplace(id);
      if (is_new) attach(id, place->second);
      if (ended) finish(id, place->second);
    }
  }

  void set_counting(bool on) override {
    counting_ = on;
    for (auto& [id, thread] : followed_) {
      if (thread.session) on ? thread.session->enable() : thread.session->disable();
    }
  }

  std::vector<ThreadCounts> interval() override {
    update();
    std::vector<ThreadCounts> rows;
    for (auto& [id, thread] : followed_) {
      if (thread.session) {
        Snapshot now = thread.session->read();
        thread.unreported = between(id, *thread.session, thread.previous, now);
        thread.previous = std::move(now);
      }
      if (thread.unreported.empty()) continue;
      rows.push_back(row(id, std::exchange(thread.unreported, {})));
      rows.back().incomplete = std::exchange(thread.is_new, false) && id != process_;
    }
    return rows;
  }

  std::vector<ThreadCounts> totals(const Snapshot& /*end*/,
                                   std::vector<std::string>& notes) override {
    update();
    std::vector<ThreadCounts> rows;
    for (auto& [id, thread] : followed_) {
      finish(id, thread);
      rows.push_back(row(id, thread.total));
      rows.back().incomplete = id != process_;
    }
    if (rows.size() > 1)
      notes.emplace_back(
          "on this kernel, and with -I, a new thread is counted from just after its start");
    if (history_.lost_records()) notes.emplace_back("some threads came too fast to be listed");
    return rows;
  }

 private:
  struct Followed {
    std::optional<Session> session;  ///< Closed once the thread has ended, to spare descriptors.
    Snapshot previous;
    std::vector<Count> unreported;  ///< Since the last interval.
    std::vector<Count> total;
    bool is_new = true;  ///< No interval has shown it yet.
  };

  static void adopt(Followed& thread, Session session) {
    thread.previous = session.origin();
    thread.session = std::move(session);
  }

  void attach(pid_t id, Followed& thread) {
    auto session =
        Session::open(plan_,
                      {.threads = {id},
                       .start = counting_ ? perf_event::Start::now : perf_event::Start::on_request},
                      kernel_, machine_);
    if (session) return adopt(thread, std::move(*session));
    for (const perf_event::OpenEvent& event : layout_->events) {
      thread.total.emplace_back(event.label, unavailable(session.error().message()));
    }
    thread.unreported = thread.total;
  }

  void finish(pid_t id, Followed& thread) {
    if (!thread.session) return;
    const Snapshot last = thread.session->read();
    thread.unreported = between(id, *thread.session, thread.previous, last);
    thread.total = between(id, *thread.session, thread.session->origin(), last);
    thread.session.reset();
  }

  [[nodiscard]] std::vector<Count> between(pid_t id, const Session& session, const Snapshot& begin,
                                           const Snapshot& end) const {
    std::vector<Count> counts = session.counts(begin, end);
    if (id == process_ || begin.before_ns != session.origin().before_ns) return counts;
    for (Count& count : counts) {
      if (count.value()) count = with_flags(count, Flag::partial);
    }
    return counts;
  }

  [[nodiscard]] ThreadCounts row(pid_t id, std::vector<Count> counts) const {
    return {id, history_.threads().at(id).name, std::move(counts)};
  }

  const events::Plan& plan_;
  os::Kernel& kernel_;
  const events::Machine& machine_;
  ThreadHistory history_;
  pid_t process_;
  std::shared_ptr<const perf_event::Layout> layout_;
  bool counting_;
  std::map<pid_t, Followed> followed_;
};

}  // namespace

events::Plan plan_beside_follower(events::Plan plan, const events::Machine& machine) {
  const auto on_core = [&](const events::Group& group) {
    return machine.core_pmu(group.pmu) != nullptr;
  };
  std::vector<events::Event> twice = plan.events;
  twice.insert(twice.end(), plan.events.begin(), plan.events.end());
  const events::Plan doubled = events::plan_groups(std::move(twice), machine);
  if (std::ranges::count_if(doubled.groups, on_core) <= std::ssize(machine.core_pmus)) return plan;

  std::erase_if(plan.groups, on_core);
  for (events::Event& event : plan.events) {
    if (event.unavailable.empty())
      event.unavailable = "counted only by thread, for want of counters";
  }
  return plan;
}

Result<std::unique_ptr<ThreadSplitter>> split_by_following(const events::Plan& plan,
                                                           const perf_event::CounterTarget& command,
                                                           os::Kernel& kernel,
                                                           const events::Machine& machine) {
  auto history = ThreadHistory::open(command.threads.front(), kernel, machine);
  PERFTALLY_TRY(history);
  auto first =
      Session::open(plan, {.threads = command.threads, .start = command.start}, kernel, machine);
  PERFTALLY_TRY(first);
  return {std::make_unique<ThreadFollower>(plan, command, std::move(*first), std::move(*history),
                                           kernel, machine)};
}

}  // namespace perftally::perf
