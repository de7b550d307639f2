// Measures regions with the one or two engines that a list of events needs. Both Counters and named
// regions are built on this.
#pragma once

#include "counting/edge_stack.hpp"
#include "counting/record_interpreter.hpp"
#include "counting/region_plan.hpp"
#include "os/mapping.hpp"

namespace perftally::counting {

/// Nests the engines' edges, and has them fill one record for each region. A region is either
/// begin(), the start edge, the user's code, the stop edge and end(); or one call().
class RegionMeter {
 public:
  /// Opens and calibrates the engines. `empty_body` is needed only if call() will be used.
  static Result<std::unique_ptr<RegionMeter>> open(const RegionPlan& plan, const Options& options,
                                                   detail::Trampoline empty_body,
                                                   os::Kernel& kernel,
                                                   const events::Machine& machine);
  RegionMeter(const RegionMeter&) = delete;
  RegionMeter& operator=(const RegionMeter&) = delete;
  ~RegionMeter();

  /// Why the calling thread may not use these counters, or null if it may.
  [[nodiscard]] const char* refusal() const {
    if (forked()) return "the counters were opened before a fork; open new ones";
    if (owner_ == any_thread || owner_ == thread_serial) return nullptr;
    return "the counters belong to the thread that opened them; open one set for each thread";
  }

  /// Returns the edge with which to start a region that will fill `record`.
  const perftally_edge* begin(std::uint64_t* record);
  /// Call this after the stop edge. Returns false if that edge stopped another region, left open
  /// inside this one, in which case our counters were read late.
  bool end();
  /// Call this after end(), unless another region begins at once. The soft engine then lets the
  /// thread run natively again.
  void release_thread();
  /// Fills `record` with one call of `body`. Returns false if the body used this meter itself.
  bool call(std::uint64_t* record, detail::Trampoline body, void* argument);

  /// These two call the RegionCounter functions of the same names, for every engine.
  void forget_edges(std::uint64_t* record);
  [[nodiscard]] bool has_both_edges(const std::uint64_t* record) const;

  // The quick paths replace begin(), end() and call() in the usual hot loop, where the stubs do all
  // the work, and the caller owns the meter and has not forked. The quick paths call no function.
  [[nodiscard]] bool has_quick_paths() const { return quick_owner() == quick_serial; }
  [[nodiscard]] bool can_begin_quickly() const {
    return has_quick_paths() && edge_->below == nullptr;
  }
  /// The same for the soft engine. If it is true, the regions around this one have been flagged.
  [[nodiscard]] bool prepare_quick_soft_region() {
    if (quick_owner() != ~thread_serial || edge_->below != nullptr) return false;
    perturb_open_regions();
    return true;
  }
  const perftally_edge* begin_quickly(std::uint64_t* record) {
    StackedEdge& edge = *edge_;
    writer_.begin(record, RecordWriter::ticks());
    push_edge(edge);
    return &edge;
  }
  [[nodiscard]] bool can_end_quickly() const {
    return perftally_open_edge == edge_.get() && quick_owner() != 0;
  }
  void end_quickly() {
    perftally_open_edge = std::exchange(edge_->below, nullptr);
    writer_.end(RecordWriter::ticks());
  }
  /// Replaces end_quickly() if the caller has taken the edge off the stack, and is done with the
  /// record.
  void abandon_quickly() { edge_->below = nullptr; }
  bool call_quickly(std::uint64_t* record, detail::Trampoline body, void* argument) {
    return call_with_clock(record, body, argument, RecordWriter::ticks) && quick_owner() != 0;
  }

  [[nodiscard]] std::vector<std::uint64_t> new_record() const {
    return std::vector<std::uint64_t>(writer_.words());
  }
  [[nodiscard]] const RecordInterpreter& interpreter() const { return interpreter_; }
  [[nodiscard]] bool forked() const { return wiped_on_fork_.forked(); }
  [[nodiscard]] bool reads_in_user_space() const;
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

 private:
  /// The value of `owner_` in a meter that counts the whole process.
  static constexpr std::uint64_t any_thread = ~std::uint64_t{0};

  RegionMeter(Scope scope, os::WipedOnFork wiped_on_fork, os::Kernel& kernel);
  void place_events(std::vector<CountedEvent> events, std::span<const std::size_t> positions,
                    const std::shared_ptr<const RegionDecoder>& decoder);
  void nest_edges();
  void calibrate(std::span<const EngineShare* const> shares, detail::Trampoline empty_body);

  /// The owner's serial if the quick paths may be used, and otherwise 0, as in a forked child. For
  /// the soft engine the serial's bits are inverted.
  [[nodiscard]] std::uint64_t& quick_owner() const { return *quick_owner_; }
  /// These two run the engines' work outside the edges. before_start() returns whether the thread
  /// has come under the translator since calibration.
  bool before_start(std::uint64_t* record, bool paused);
  void after_stop(std::uint64_t* record);
  [[nodiscard]] bool perturbed_by_other_thread() const;

  template <class Clock>
  bool call_with_clock(std::uint64_t* record, detail::Trampoline body, void* argument,
                       const Clock& now) {
    const std::uint64_t perturbations_before = perturbations;
    writer_.begin(record, now());
    perftally_call_between_edges(edge_.get(), body, argument);
    if (writer_.current() != record) return false;
    if (perturbations != perturbations_before) writer_.mark_perturbed();
    writer_.end(now());
    return true;
  }

  RecordWriter writer_;
  std::unique_ptr<StackedEdge> edge_{new StackedEdge{.writer = &writer_}};
  os::WipedOnFork wiped_on_fork_;
  std::uint64_t* quick_owner_ = wiped_on_fork_.as<std::uint64_t>();
  std::uint64_t owner_;  ///< The serial of the thread that may use the meter, or any_thread.
  std::vector<std::unique_ptr<RegionCounter>> counters_;
  std::vector<RegionCounter*> working_outside_;  ///< The counters that work outside the edges.
  bool uses_translator_ = false;
  bool calibrated_translated_ = false;         ///< The thread ran translated during calibration.
  const std::uint64_t* last_begun_ = nullptr;  ///< Cleared by release_thread().
  std::uint64_t process_perturbations_at_begin_ = 0;
  RecordInterpreter interpreter_;
  std::vector<std::string> notes_;
};

}  // namespace perftally::counting
