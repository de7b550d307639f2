// The gauge of a run that is counted by task: a perf session, and what counts beside it.
#pragma once

#include <algorithm>
#include <functional>

#include "engines/perf/session.hpp"
#include "engines/perf/task/thread_splitter.hpp"
#include "launch/observer.hpp"
#include "measure/second_engine.hpp"

namespace perftally::tool {

/// What counts a run. The pointers are null for what it does not have.
struct Sources {
  perf::Session& session;
  perf::ThreadSplitter* splitter = nullptr;
  SecondEngine* second = nullptr;
};

class SessionGauge final : public RunObserver {
 public:
  /// Gets the two snapshots of an interval, and its end as time since counting was to begin.
  using IntervalHandler = std::function<bool(const perf::Snapshot& begin, const perf::Snapshot& end,
                                             std::uint64_t end_ns)>;

  SessionGauge(const Sources& counters, bool starts_on_exec, IntervalHandler on_interval)
      : session_(counters.session),
        splitter_(counters.splitter),
        second_(counters.second),
        starts_on_exec_(starts_on_exec),
        on_interval_(std::move(on_interval)),
        previous_(session_.origin()),
        reset_at_(session_.has_shares() ? os::monotonic_ns() + events::perf_metrics_read_period_ns
                                        : never) {}

  void count_from_start() override {
    if (!starts_on_exec_) session_.enable();
    if (second_ != nullptr) second_->set_counting(true);
  }
  void set_counting(bool on) override {
    on ? session_.enable() : session_.disable();
    if (splitter_ != nullptr) splitter_->set_counting(on);
    if (second_ != nullptr) second_->set_counting(on);
  }
  void command_ended() override {
    if (second_ != nullptr) second_->command_ended();
  }

  [[nodiscard]] std::vector<int> descriptors() const override {
    return splitter_ != nullptr ? splitter_->descriptors() : std::vector<int>{};
  }
  [[nodiscard]] std::uint64_t due() const override {
    return std::min(reset_at_, second_ != nullptr ? second_->read_by() : never);
  }
  void keep_up() override {
    if (splitter_ != nullptr) splitter_->update();
    if (second_ != nullptr && os::monotonic_ns() >= second_->read_by()) second_->read();
    if (reset_at_ != never && os::monotonic_ns() >= reset_at_) {
      session_.reset_shares();
      reset_at_ = os::monotonic_ns() + events::perf_metrics_read_period_ns;
    }
  }

  void read() override {
    if (second_ != nullptr) second_->read();
    last_ = session_.read();
  }
  bool end_interval(std::uint64_t zero_ns) override {
    previous_.after_ns = std::max(previous_.after_ns, zero_ns);
    const perf::Snapshot begin = std::exchange(previous_, last_);
    return on_interval_(begin, last_, last_.after_ns - std::min(zero_ns, last_.after_ns));
  }

  [[nodiscard]] const perf::Snapshot& last() const { return last_; }

 private:
  perf::Session& session_;
  perf::ThreadSplitter* splitter_;
  SecondEngine* second_;
  bool starts_on_exec_;
  IntervalHandler on_interval_;
  perf::Snapshot previous_;
  perf::Snapshot last_;
  std::uint64_t reset_at_;  ///< When the top-down registers are next reset.
};

}  // namespace perftally::tool
