// The perf_event counters of a plan, opened on some threads and read with read(2).
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engines/perf_event/opener.hpp"

namespace perftally::perf {

/// Every counter of a session at one moment.
struct Snapshot {
  std::vector<Reading> readings;
  std::uint64_t before_ns = 0;  ///< The clock before the first read, and after the last.
  std::uint64_t after_ns = 0;
};

class Session {
 public:
  /// `kernel` must outlive the session.
  static Result<Session> open(events::Plan plan, const perf_event::CounterTarget& target,
                              os::Kernel& kernel, const events::Machine& machine);

  void enable() { control(PERF_EVENT_IOC_ENABLE); }
  void disable() { control(PERF_EVENT_IOC_DISABLE); }

  /// The state before anything was counted. Counters are never reset, because a reset keeps the
  /// times and the counts of children that have ended.
  [[nodiscard]] const Snapshot& origin() const { return origin_; }
  [[nodiscard]] Snapshot read() const;

  /// Linux keeps Intel's top-down shares in eight bits from one context switch to the next, so the
  /// rounding errors add up until a read(2) resets the registers. This function makes such reads.
  void reset_shares() const;
  [[nodiscard]] bool has_shares() const;

  [[nodiscard]] Usage usage(std::size_t counter, const Snapshot& begin, const Snapshot& end) const;
  /// One count for each event. It covers the whole target, or only `thread`, one of threads().
  [[nodiscard]] std::vector<Count> counts(const Snapshot& begin, const Snapshot& end,
                                          std::optional<pid_t> thread = {}) const;

  /// A program that uses the library may close our descriptors and reuse their numbers. The first
  /// function moves them to high numbers and notes each event's id. The second forgets any
  /// descriptor that no longer has its id, so that we do not close the program's file.
  void identify_descriptors();
  void let_go_of_reused_descriptors();
  /// Call identify_descriptors() before these two.
  [[nodiscard]] std::uint64_t event_id(std::size_t counter) const { return event_ids_[counter]; }
  [[nodiscard]] bool is_still_ours(std::size_t counter) const {
    return ask_event_id(counter) == event_id(counter);
  }

  [[nodiscard]] const std::shared_ptr<const perf_event::Layout>& layout() const { return layout_; }
  [[nodiscard]] int descriptor(std::size_t counter) const { return descriptors_[counter].get(); }
  [[nodiscard]] const std::vector<pid_t>& threads() const { return threads_; }
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

 private:
  Session(perf_event::OpenCounters counters, std::vector<pid_t> threads, os::Kernel& kernel);
  void control(unsigned long request);
  [[nodiscard]] Count count_of(std::size_t event, const Usage& usage, const Snapshot& end) const;
  [[nodiscard]] std::uint64_t ask_event_id(std::size_t counter) const;

  os::Kernel* kernel_;
  std::shared_ptr<const perf_event::Layout> layout_;
  std::vector<os::Descriptor> descriptors_;
  std::vector<std::uint64_t> event_ids_;
  std::vector<pid_t> threads_;
  std::vector<std::string> notes_;
  Snapshot origin_;
};

}  // namespace perftally::perf
