// An engine's edges with their bias: what Counters and named regions are both built on.
#pragma once

#include <array>
#include <memory>
#include <perftally/counters.hpp>
#include <vector>

#include "counting/edge_stack.hpp"
#include "counting/tally.hpp"
#include "engines/perf/region/reader.hpp"
#include "metrics/metric.hpp"

namespace perftally::counting {

/// The two ways to put edges around a region. Their costs differ.
enum class Framing : std::uint8_t { bare, call };

/// All that is needed to make counts of a record. Results keep it alive.
struct Interpreter {
  /// For each event. Empty for one that never got a counter while we calibrated.
  using Biases = std::vector<std::optional<std::uint64_t>>;

  virtual ~Interpreter() = default;

  perf::RegionDecoder decoder;
  metrics::MetricSet metrics;
  bool has_selection = false;  ///< Some of them were asked for by name.
  /// By Framing, and then by whether the edges were read in user space.
  std::array<std::array<Biases, 2>, 2> biases;
  /// The thread ran translated when the biases were found, so no count is free of that work.
  bool translated = false;

  Biases& biases_for(Framing framing, bool user_space) {
    return biases[static_cast<std::size_t>(framing)][user_space ? 1 : 0];
  }

  /// An event's share of a record. `on_time` is what Recorder::end() returned.
  [[nodiscard]] virtual Tally tally(std::size_t event, perf::Record record, Framing framing,
                                    bool on_time) const;
  /// The metrics of the counts of `record`, which is null if there was no region.
  [[nodiscard]] std::vector<metrics::Metric> derive(std::span<const Count> counts,
                                                    perf::Record record) const;
};

/// By itself, the perf engine. Another engine puts its edges around these by overriding the
/// virtual functions, and never takes the quick paths.
class Recorder {
 public:
  /// Chooses the engine. Calibrates Framing::call with `empty_body`, unless that is null.
  static Result<std::unique_ptr<Recorder>> open(const events::Plan& plan, const Options& options,
                                                detail::Trampoline empty_body, os::Kernel& kernel,
                                                const events::Machine& machine);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  virtual ~Recorder();

  /// Why the calling thread may not use these counters, or null.
  [[nodiscard]] const char* refusal() const {
    if (reader_->forked()) return "the counters were opened before a fork; open new ones";
    if (owner_ == any_thread || owner_ == thread_serial) return nullptr;
    return "the counters belong to the thread that opened them; open one set for each thread";
  }

  /// The edge to start a bare region with, which will fill `record`.
  virtual const perftally_edge* begin(std::uint64_t* record);
  /// After the stop edge. False when that was another region's, so that ours came late.
  virtual bool end();
  /// After end(), unless the next region begins at once: leaves the thread as begin() found it.
  virtual void rest() {}
  /// Before begin(): lets has_both_edges() tell, after end(), whether both edges have run since.
  virtual void forget_edges(std::uint64_t* record);
  [[nodiscard]] virtual bool has_both_edges(perf::Record record) const;

  // The usual case in a hot loop, which needs no call and so no stack frame: reads in user space,
  // on the owning thread, with no fork since the counters were opened.
  [[nodiscard]] bool can_begin_quickly() const {
    return *quick_owner_ == quick_serial && edge_->below == nullptr;
  }
  const perftally_edge* begin_quickly(std::uint64_t* record) {
    StackedEdge& edge = *edge_;
    reader_->begin(record, perf::RegionReader::ticks());
    push_edge(edge);
    return &edge;
  }
  [[nodiscard]] bool can_end_quickly() const {
    return perftally_open_edge == edge_.get() && *quick_owner_ != 0;
  }
  void end_quickly() {
    perftally_open_edge = std::exchange(edge_->below, nullptr);
    reader_->end(perf::RegionReader::ticks());
  }

  bool call_quickly(std::uint64_t* record, detail::Trampoline body, void* argument) {
    return call_with_clock(record, body, argument, perf::RegionReader::ticks) && *quick_owner_ != 0;
  }

  /// Fills `record` with one call of `body`. False if the body began another region on it.
  virtual bool call(std::uint64_t* record, detail::Trampoline body, void* argument);

  [[nodiscard]] virtual std::vector<std::uint64_t> new_record() const {
    return std::vector<std::uint64_t>(reader_->decoder().record_words);
  }
  [[nodiscard]] std::shared_ptr<const Interpreter> interpreter() const { return interpreter_; }
  [[nodiscard]] bool forked() const { return reader_->forked(); }
  [[nodiscard]] virtual bool reads_in_user_space() const { return user_space_works_; }
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

  /// Replaces what the kernel's side says of the events. The counters must be the same.
  void describe_events(std::shared_ptr<const perf_event::Layout> layout);
  /// Before any result is handed out.
  void select_metrics(const metrics::Selection& selection);

 protected:
  Recorder(std::unique_ptr<perf::RegionReader> reader, Scope scope,
           std::shared_ptr<Interpreter> interpreter);

  static Result<std::unique_ptr<perf::RegionReader>> open_reader(const events::Plan& plan,
                                                                 const Options& options,
                                                                 os::Kernel& kernel,
                                                                 const events::Machine& machine);
  static std::unique_ptr<Recorder> calibrated(std::unique_ptr<perf::RegionReader> reader,
                                              const Options& options,
                                              detail::Trampoline empty_body);

  /// The edges that a region gets, given those of the kernel's counters.
  virtual perftally_edge edge_around(const perftally_edge& inner) { return inner; }

  /// A bare region when `body` is null.
  void run_empty_region(std::uint64_t* record, detail::Trampoline body);
  void calibrate(Reads reads, detail::Trampoline empty_body);
  void add_note(std::string note) { notes_.push_back(std::move(note)); }

 private:
  static constexpr std::uint64_t any_thread = ~std::uint64_t{0};

  struct Calibration {
    Interpreter::Biases biases;
    std::uint64_t elapsed_ns = 0;
    bool user_space = false;
  };

  template <class Clock>
  bool call_with_clock(std::uint64_t* record, detail::Trampoline body, void* argument,
                       const Clock& now) {
    perf::RegionReader& reader = *reader_;
    const std::uint64_t intrusions_before = intrusions;
    reader.begin(record, now());
    perftally_call_between_edges(edge_.get(), body, argument);
    if (!reader.is_filling(record)) return false;
    if (intrusions != intrusions_before) reader.mark_perturbed();
    reader.end(now());
    return true;
  }

  [[nodiscard]] bool translated_since_opening() const;
  [[nodiscard]] bool another_thread_intruded() const;
  void run_stop_edge();
  void lay_out(bool with_pages);
  Calibration sample_empty_regions(detail::Trampoline body);

  std::unique_ptr<perf::RegionReader> reader_;
  std::unique_ptr<StackedEdge> edge_;
  std::uint64_t owner_;
  const std::uint64_t* quick_owner_;  ///< The owner if the quick way is open to it, else 0.
  std::shared_ptr<Interpreter> interpreter_;
  std::uint64_t process_intrusions_at_begin_ = 0;
  bool user_space_works_ = false;
  std::vector<std::string> notes_;
};

}  // namespace perftally::counting
