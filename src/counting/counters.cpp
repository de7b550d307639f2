#include <array>
#include <atomic>
#include <perftally/counters.hpp>

#include "counting/count_source.hpp"
#include "counting/library_call.hpp"
#include "counting/recorder.hpp"
#include "counting/region_metrics.hpp"

namespace perftally {
namespace {

using counting::Framing;
using counting::Interpreter;

/// One region's record as the stubs wrote it. It is decoded only when someone looks.
struct RecordedCounts final : detail::CountSource {
  RecordedCounts(std::shared_ptr<const Interpreter> shared, std::vector<std::uint64_t> words)
      : interpreter(std::move(shared)), record(std::move(words)) {}

  [[nodiscard]] const perf_event::Layout& layout() const { return *interpreter->decoder.layout; }
  [[nodiscard]] std::size_t size() const override { return layout().events.size(); }
  [[nodiscard]] const EventLabel& label(std::size_t index) const override {
    return *layout().events[index].label;
  }

  [[nodiscard]] Count at(std::size_t index) const override {
    const perf_event::OpenEvent& event = layout().events[index];
    if (refusal != nullptr) return {event.label, unavailable(refusal)};
    counting::Tally tally = interpreter->tally(index, record.data(), framing, on_time);
    if (unoptimised) tally.flags |= counting::unoptimised_edges;
    return {event.label, counting::conclude(tally, event.traits, *event.label)};
  }

  [[nodiscard]] std::vector<metrics::Metric> derive(std::span<const Count> all) const override {
    return interpreter->derive(all, refusal == nullptr ? record.data() : nullptr);
  }

  std::shared_ptr<const Interpreter> interpreter;
  std::vector<std::uint64_t> record;
  Framing framing = Framing::bare;
  bool on_time = true;
  bool unoptimised = false;
  const char* refusal = nullptr;
};

}  // namespace

class Counters::State {
 public:
  explicit State(std::unique_ptr<counting::Recorder> recorder) : recorder_(std::move(recorder)) {
    for (std::size_t index = 0; index < slots_.size(); ++index) {
      renew(slots_[index]);
      slots_[index].next = &slots_[(index + 1) % slots_.size()];
    }
  }

  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    const counting::LibraryCall call;
    recorder_.reset();
    slots_ = {};
  }

  const perftally_edge* begin() {
    if (!recorder_->can_begin_quickly() || !is_free(*next_)) [[unlikely]]
      return begin_slowly();
    return recorder_->begin_quickly(take_next());
  }

  Counts end() {
    if (!recorder_->can_end_quickly()) [[unlikely]]
      return end_slowly();
    recorder_->end_quickly();
    return hand_out(Framing::bare, true);
  }

  Counts end_unoptimised() {
    RecordedCounts* const result = open_;
    Counts counts = end();
    if (result != open_) result->unoptimised = true;
    return counts;
  }

  /// The bias fits only a caller that was compiled as the one who opened the counters was.
  Counts measure(detail::Trampoline function, void* argument, bool optimised) {
    const bool regular = optimised == opened_optimised_;
    if (!recorder_->can_begin_quickly() || !is_free(*next_)) [[unlikely]]
      return measure_slowly(function, argument, regular);
    std::uint64_t* const record = take_next();
    Counts counts = hand_out(Framing::call, regular);  // Now, so the body cannot take the slot.
    return recorder_->call_quickly(record, function, argument) ? std::move(counts) : spoiled();
  }

  [[nodiscard]] const counting::Recorder& recorder() const { return *recorder_; }
  void set_opened_unoptimised() { opened_optimised_ = false; }

 private:
  /// A result is used again once the caller has dropped it, so that a loop allocates nothing.
  struct Slot {
    Counts hold;
    RecordedCounts* result = nullptr;
    Slot* next = nullptr;
  };

  static bool is_free(const Slot& slot) {
    return slot.result->holders.load(std::memory_order_acquire) == 1;
  }

  void renew(Slot& slot) const {
    slot.result = new RecordedCounts{recorder_->interpreter(), recorder_->new_record()};
    slot.hold = Counts{slot.result};
  }

  std::uint64_t* take_next() {
    open_ = next_->result;
    next_ = next_->next;
    return open_->record.data();
  }

  Counts hand_out(Framing framing, bool on_time) {
    RecordedCounts* const result = std::exchange(open_, nullptr);
    result->framing = framing;
    result->on_time = on_time;
    result->unoptimised = false;
    result->holders.store(2, std::memory_order_relaxed);  // The slot was its only holder.
    return Counts{result};
  }

  [[gnu::noinline]] const perftally_edge* begin_slowly() {
    return counting::library_call([&]() -> const perftally_edge* {
      if (recorder_->refusal() != nullptr) return &counting::idle_edge;
      if (!is_free(*next_)) renew(*next_);
      return recorder_->begin(take_next());
    });
  }

  [[gnu::noinline]] Counts end_slowly() {
    const counting::LibraryCall call{soft::others_may_count()};
    if (const char* refusal = recorder_->refusal()) return refuse(refusal);
    const bool on_time = open_ != nullptr && recorder_->end();
    if (open_ != nullptr && !on_time) counting::note_intrusion();  // For the one that overlaps.
    recorder_->rest();  // Even with no region open: a longjmp may have left measure().
    if (open_ == nullptr) return refuse("no region was open; call start() before stop()");
    return hand_out(Framing::bare, on_time);
  }

  [[gnu::noinline]] Counts measure_slowly(detail::Trampoline function, void* argument,
                                          bool regular) {
    if (const char* refusal = recorder_->refusal()) return function(argument), refuse(refusal);
    if (!is_free(*next_)) renew(*next_);
    std::uint64_t* const record = take_next();
    Counts counts = hand_out(Framing::call, regular);
    return recorder_->call(record, function, argument) && !recorder_->forked() ? std::move(counts)
                                                                               : spoiled();
  }

  /// The body forked, or began another region.
  [[gnu::noinline]] Counts spoiled() const {
    const char* refusal = recorder_->refusal();
    return refuse(refusal
                      ? refusal
                      : "the body used these counters itself; open a second set, or use Region");
  }

  [[nodiscard]] Counts refuse(const char* reason) const {
    auto* result = new RecordedCounts{recorder_->interpreter(), {}};
    result->refusal = reason;
    return Counts{result};
  }

  std::array<Slot, 8> slots_;
  Slot* next_ = slots_.data();
  RecordedCounts* open_ = nullptr;  ///< That of the bare region that has been started.
  bool opened_optimised_ = true;
  std::unique_ptr<counting::Recorder> recorder_;
};

Result<Counters> Counters::open(std::string_view events, const Options& options,
                                detail::Trampoline empty_body) {
  const counting::LibraryCall call;
  const events::Machine machine = events::Machine::host();
  const auto planned = counting::plan_list(events, machine, options.event_dir);
  PERFTALLY_TRY(planned);
  auto recorder = counting::Recorder::open(planned->plan, options,
                                           empty_body ? empty_body : perftally_do_nothing,
                                           os::Kernel::host(), machine);
  PERFTALLY_TRY(recorder);
  (*recorder)->select_metrics(planned->selection);
  return Counters{std::make_unique<State>(std::move(*recorder))};
}

Result<Counters> Counters::open_unoptimised(std::string_view events, const Options& options,
                                            detail::Trampoline empty_body) {
  auto counters = open(events, options, empty_body);
  if (counters) counters->state_->set_opened_unoptimised();
  return counters;
}

Counters::Counters(std::unique_ptr<State> state) : state_(std::move(state)) {}
Counters::Counters(Counters&& other) noexcept = default;
Counters& Counters::operator=(Counters&& other) noexcept = default;
Counters::~Counters() = default;

// Counters that have been moved from count nothing.

const perftally_edge* Counters::before_start_edge() {
  return state_ ? state_->begin() : &counting::idle_edge;
}

Counts Counters::after_stop_edge() { return state_ ? state_->end() : Counts{}; }

Counts Counters::after_unoptimised_stop_edge() {
  return state_ ? state_->end_unoptimised() : Counts{};
}

Counts Counters::measure(detail::Trampoline function, void* argument) {
  return state_ ? state_->measure(function, argument, true) : (function(argument), Counts{});
}

Counts Counters::measure_unoptimised(detail::Trampoline function, void* argument) {
  return state_ ? state_->measure(function, argument, false) : (function(argument), Counts{});
}

bool Counters::usable_here() const { return state_ && state_->recorder().refusal() == nullptr; }

bool Counters::reads_in_user_space() const {
  return state_ && state_->recorder().reads_in_user_space();
}

std::vector<std::string> Counters::notes() const {
  return state_ ? state_->recorder().notes() : std::vector<std::string>{};
}

}  // namespace perftally
