// Adds perftally's counts to a Google Benchmark loop.
//
//   void sort_keys(benchmark::State& plain) {
//     perftally::CountedState state{plain, "instructions,branches"};
//     for (auto _ : state) ...
//     state.SetItemsProcessed(state.iterations() * keys.size());
//   }
//
// It is all in this header, so libperftally does not depend on Google Benchmark.
#pragma once

#include <benchmark/benchmark.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <perftally/counters.hpp>
#include <perftally/measurement_sum.hpp>
#include <set>
#include <string>
#include <string_view>
#include <utility>

namespace perftally {
namespace detail {

/// What one run of a benchmark counted: on one thread, or on all of them.
struct BenchmarkTotals {
  struct Event {
    MeasurementSum sum;
    double scale = 1;

    void add(const Measurement& part, double its_scale) {
      sum.add(part);
      scale = its_scale;
    }

    /// Unavailable if any part is.
    [[nodiscard]] Measurement total() const { return sum.first_missing().value_or(sum.total()); }

    /// The status and flags that qualify the number, as words. Often empty.
    [[nodiscard]] std::string caveats() const {
      const Measurement all = total();
      if (all.status == Status::unavailable)
        return " unavailable (" + all.reason.substr(0, all.reason.find("; fix: ")) + ')';
      std::string words;
      if (all.status > Status::counted) words.append(" ").append(to_string(all.status));
      for (const Flag flag : {Flag::proxy, Flag::perturbed, Flag::disturbed, Flag::partial}) {
        if (all.flags.has(flag)) words.append(" ").append(to_string(flag));
      }
      return words;
    }
  };

  std::map<std::string, Event> events;
  double iterations = 0;
  double items = 0;
  double bytes = 0;
  bool translated = false;
  std::string label;

  void add(const Counts& counts) {
    std::set<std::string> seen;  // A list may name an event twice.
    for (const Count& count : counts) {
      if (seen.insert(count.event()).second)
        events[count.event()].add(count.measurement(), count.scale());
      translated |= count.engine() == Engine::soft && count.value();
    }
  }

  void make_unavailable(const char* reason) {
    Measurement missing;
    missing.reason = reason;
    for (auto& [name, event] : events) event.sum.add(missing);
  }

  void add(const BenchmarkTotals& other) {
    for (const auto& [name, event] : other.events) events[name].add(event.total(), event.scale);
    iterations += other.iterations;
    items += other.items;
    bytes += other.bytes;
    translated |= other.translated;
    if (!other.label.empty()) label = other.label;
  }

  void publish(benchmark::State& state) const {
    std::string remarks = label;
    const auto remark = [&](const std::string& text) {
      remarks.append(remarks.empty() ? "" : "; ").append(text);
    };
    if (translated) {
      state.counters["translated"] = 1;  // Unlike the label, this survives SetLabel.
      remark("times perturbed by translation");
    }
    for (const auto& [name, event] : events) {
      if (const std::string caveats = event.caveats(); !caveats.empty()) remark(name + caveats);
      const Measurement total = event.total();
      if (total.status == Status::unavailable || iterations == 0) continue;
      const double sum = static_cast<double>(total.value) * event.scale;
      state.counters[name] = sum / iterations;
      if (total.flags.has(Flag::partial)) state.counters[name + " partial"] = 1;
      if (items > 0) state.counters[name + "/item"] = sum / items;
      if (bytes > 0) state.counters[name + "/byte"] = sum / bytes;
    }
    if (!remarks.empty()) state.SetLabel(remarks);
  }
};

/// Sums a run over its threads. Google Benchmark's own sum would treat a count that one thread
/// lacks as 0. One global object is enough: benchmarks run one at a time, and all threads wait for
/// each other at both ends of the loop, so each calls join() before any calls leave().
class BenchmarkThreads {
 public:
  void join() {
    const std::lock_guard lock{mutex_};
    ++present_;
  }

  void leave(const BenchmarkTotals& own, benchmark::State& state) {
    const std::lock_guard lock{mutex_};
    totals_.add(own);
    if (--present_ == 0) std::exchange(totals_, {}).publish(state);
  }

 private:
  std::mutex mutex_;
  int present_ = 0;
  BenchmarkTotals totals_;
};

inline BenchmarkThreads benchmark_threads;

/// Since Google Benchmark 1.8, a benchmark can be skipped without an error.
bool is_skipped(const auto& state) {
  if constexpr (requires { state.skipped(); }) {
    return state.skipped();
  } else {
    return state.error_occurred();
  }
}

// Google Benchmark has no hook for a pause, and keeps its timer private. The argument of an
// explicit instantiation may name a private member; each file gets its own instantiation.
namespace {
benchmark::internal::ThreadTimer* timer_of(const benchmark::State& state);
template <auto Member>
struct TimerAccess {
  friend benchmark::internal::ThreadTimer* timer_of(const benchmark::State& state) {
    return state.*Member;
  }
};
template struct TimerAccess<&benchmark::State::timer_>;
}  // namespace

/// Returns a value that changes at each ResumeTiming(). It relies on the layout of ThreadTimer,
/// which begins with two bools and then the time of its last start.
inline std::uint64_t last_timer_start(const benchmark::State& state) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, reinterpret_cast<const char*>(timer_of(state)) + sizeof(double), sizeof bits);
  return bits;
}

}  // namespace detail

/// Wraps a benchmark::State, and counts while that state's timer runs. The destructor adds a user
/// counter for each event: per iteration, and per item and per byte if those were set. An
/// unavailable event gets no counter, and the label says why.
class CountedState {
 public:
  class Iterator;

  /// $PERFTALLY_BENCHMARK_EVENTS replaces `events`. If it is empty, nothing is counted.
  /// A list that Counters::open refuses makes the benchmark fail with that error.
  explicit CountedState(benchmark::State& state, std::string_view events = "instructions",
                        const Options& options = {})
      : counters(state.counters), max_iterations(state.max_iterations), state_(state) {
    if (const char* chosen = std::getenv("PERFTALLY_BENCHMARK_EVENTS")) events = chosen;
    if (!events.empty()) open(events, options);
    detail::benchmark_threads.join();
  }
  CountedState(const CountedState&) = delete;
  CountedState& operator=(const CountedState&) = delete;

  ~CountedState() {
    open_.reset();
    if (counted_a_pause_)
      totals_.make_unavailable(
          "it would include paused work: call PauseTiming on the CountedState");
    totals_.iterations = static_cast<double>(iterations());
    totals_.items = static_cast<double>(items_processed());
    totals_.bytes = static_cast<double>(bytes_processed());
    detail::benchmark_threads.leave(totals_, state_);
  }

  Iterator begin();
  static Iterator end();

  [[gnu::always_inline]] bool KeepRunning() { return KeepRunningBatch(1); }
  [[gnu::always_inline]] bool KeepRunningBatch(benchmark::IterationCount batch) {
    if (left_to_batch_ > 0) [[likely]] {
      left_to_batch_ -= batch;
      return state_.KeepRunningBatch(batch);
    }
    if (batching_) return finish();
    batching_ = true;
    left_to_batch_ = max_iterations - batch;
    if (!state_.KeepRunningBatch(batch)) return false;
    start_counting();
    return true;
  }

  /// These also stop and start the counters. Pausing the wrapped state makes the counts
  /// unavailable.
  [[gnu::always_inline]] void PauseTiming() {
    PERFTALLY_STOP_EDGE();
    after_pause_edge();
    PERFTALLY_NO_TAIL_CALL();
  }
  [[gnu::always_inline]] void ResumeTiming() {
    state_.ResumeTiming();
    start_counting();
  }

  /// perftally's own remarks are appended to the label.
  void SetLabel(std::string label) { totals_.label = std::move(label); }

  // The rest forwards to the wrapped state.
  void SkipWithError(const std::string& message) { state_.SkipWithError(message.c_str()); }
  void SetIterationTime(double seconds) { state_.SetIterationTime(seconds); }
  void SetItemsProcessed(std::int64_t items) { state_.SetItemsProcessed(items); }
  void SetBytesProcessed(std::int64_t bytes) { state_.SetBytesProcessed(bytes); }
  void SetComplexityN(std::int64_t size) { state_.SetComplexityN(size); }
  [[nodiscard]] bool error_occurred() const { return state_.error_occurred(); }
  [[nodiscard]] std::int64_t items_processed() const { return state_.items_processed(); }
  [[nodiscard]] std::int64_t bytes_processed() const { return state_.bytes_processed(); }
  [[nodiscard]] std::int64_t range(std::size_t index = 0) const { return state_.range(index); }
  [[nodiscard]] benchmark::IterationCount iterations() const { return state_.iterations(); }
  [[nodiscard]] int threads() const { return state_.threads(); }
  [[nodiscard]] int thread_index() const { return state_.thread_index(); }

  benchmark::UserCounters& counters;
  const benchmark::IterationCount max_iterations;

 private:
  void open(std::string_view events, const Options& options) {
    auto opened = Counters::open(events, options);
    if (!opened) return SkipWithError("perftally: " + opened.error().message());
    open_.emplace(std::move(*opened));
  }

  // These use the edges directly, so that none of our own checks lies between them.
  [[gnu::always_inline]] void start_counting() { PERFTALLY_START_EDGE(before_start_edge()); }

  [[gnu::always_inline]] bool finish() {
    PERFTALLY_STOP_EDGE();
    after_last_edge();
    PERFTALLY_NO_TAIL_CALL();
    return false;
  }

  [[gnu::noinline]] const perftally_edge* before_start_edge() {
    static constexpr perftally_edge idle{nullptr, nullptr, [] {}, nullptr};
    timer_started_ = detail::last_timer_start(state_);
    return open_ ? open_->before_start_edge() : &idle;
  }

  Counts after_stop_edge() {
    if (!open_) return {};
    Counts counts = open_->after_stop_edge();
    counted_a_pause_ |= detail::last_timer_start(state_) != timer_started_;
    return counts;
  }

  [[gnu::noinline]] void after_pause_edge() {
    const Counts counts = after_stop_edge();
    state_.PauseTiming();
    totals_.add(counts);
  }

  [[gnu::noinline]] void after_last_edge() {
    const Counts counts = after_stop_edge();
    state_.KeepRunning();  // No iteration is left, so this ends the run.
    totals_.add(counts);
  }

  benchmark::State& state_;
  std::optional<Counters> open_;
  detail::BenchmarkTotals totals_;
  benchmark::IterationCount left_to_batch_ = 0;
  bool batching_ = false;
  std::uint64_t timer_started_ = 0;
  bool counted_a_pause_ = false;
};

/// Like Google Benchmark's own iterator, it adds one decrement and one branch to an iteration.
class CountedState::Iterator {
 public:
  Iterator(CountedState* state, benchmark::IterationCount left) : state_(state), left_(left) {}

  [[gnu::always_inline]] benchmark::State::StateIterator::Value operator*() const { return {}; }
  [[gnu::always_inline]] Iterator& operator++() { return --left_, *this; }
  [[gnu::always_inline]] bool operator!=(const Iterator&) const {
    if (left_ != 0) [[likely]]
      return true;
    return state_->finish();
  }

 private:
  CountedState* state_;
  benchmark::IterationCount left_;
};

[[gnu::always_inline]] inline CountedState::Iterator CountedState::begin() {
  // Run all iterations as one batch. A skipped benchmark starts none, and finish() ends the run.
  const benchmark::IterationCount all = detail::is_skipped(state_) ? 0 : max_iterations;
  if (all != 0) state_.KeepRunningBatch(all);
  start_counting();
  return {this, all};
}

[[gnu::always_inline]] inline CountedState::Iterator CountedState::end() { return {nullptr, 0}; }

}  // namespace perftally
