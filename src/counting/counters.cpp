#include <array>
#include <atomic>
#include <perftally/counters.hpp>

#include "counting/library_call.hpp"
#include "counting/recorded_counts.hpp"
#include "counting/region_meter.hpp"

namespace perftally {

using counting::RecordedCounts;
using counting::ResultContext;

class Counters::State {
 public:
  State(std::unique_ptr<counting::RegionMeter> meter, const metrics::Selection& selection)
      : meter_(std::move(meter)),
        context_(std::make_shared<const ResultContext>(meter_->interpreter(), selection)) {
    for (std::size_t index = 0; index < slots_.size(); ++index) {
      renew(slots_[index]);
      slots_[index].next = &slots_[(index + 1) % slots_.size()];
    }
  }

  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    const counting::LibraryCall call;
    meter_.reset();
    slots_ = {};
    context_.reset();
  }

  const perftally_edge* begin() {
    if (!meter_->can_begin_quickly() || !is_free(*next_)) [[unlikely]]
      return begin_less_quickly();
    return meter_->begin_quickly(take_next());
  }

  Counts end() {
    if (!meter_->can_end_quickly()) [[unlikely]]
      return end_slowly();
    meter_->end_quickly();
    return hand_out(RegionStyle::start_stop, true);
  }

  Counts end_unoptimised() {
    RecordedCounts* const result = open_;
    Counts counts = end();
    if (result != open_) result->unoptimised = true;
    return counts;
  }

  /// The bias fits only if this caller and the one that opened the counters are both optimised, or
  /// both not.
  Counts measure(detail::Trampoline function, void* argument, bool optimised) {
    const bool as_calibrated = optimised == opened_optimised_;
    if (!meter_->can_begin_quickly() || !is_free(*next_)) [[unlikely]]
      return measure_less_quickly(function, argument, as_calibrated);
    return measure_quickly(function, argument, as_calibrated);
  }

  [[nodiscard]] const counting::RegionMeter& meter() const { return *meter_; }
  void set_opened_unoptimised() { opened_optimised_ = false; }

 private:
  /// A slot in a ring of results. It is reused once the caller drops it, so loops allocate nothing.
  struct ResultSlot {
    Counts hold;
    RecordedCounts* result = nullptr;
    ResultSlot* next = nullptr;
  };

  static bool is_free(const ResultSlot& slot) {
    return slot.result->holders.load(std::memory_order_acquire) == 1;
  }

  void renew(ResultSlot& slot) const {
    slot.result = new RecordedCounts{context_, meter_->new_record()};
    slot.hold = Counts{slot.result};
  }

  std::uint64_t* take_next() {
    open_ = next_->result;
    next_ = next_->next;
    return open_->record.data();
  }

  Counts hand_out(RegionStyle style, bool as_calibrated) {
    RecordedCounts* const result = std::exchange(open_, nullptr);
    result->style = style;
    result->as_calibrated = as_calibrated;
    result->unoptimised = false;
    result->holders.store(2, std::memory_order_relaxed);  // The slot was its only holder.
    return Counts{result};
  }

  [[gnu::noinline]] const perftally_edge* begin_less_quickly() {
    const bool is_quick = is_free(*next_) && meter_->prepare_quick_soft_region();
    return is_quick ? meter_->begin_quickly(take_next()) : begin_slowly();
  }

  [[gnu::noinline]] const perftally_edge* begin_slowly() {
    return counting::library_call([&]() -> const perftally_edge* {
      if (meter_->refusal() != nullptr) return &counting::idle_edge;
      if (!is_free(*next_)) renew(*next_);
      return meter_->begin(take_next());
    });
  }

  [[gnu::noinline]] Counts end_slowly() {
    const counting::LibraryCall call{soft::others_may_count()};
    if (const char* refusal = meter_->refusal()) return refuse(refusal);
    const bool as_calibrated = open_ != nullptr && meter_->end();
    if (open_ != nullptr && !as_calibrated)
      counting::perturb_open_regions();  // Flags the overlapping region.
    meter_->release_thread();  // Even with no region open: a longjmp may have left measure().
    if (open_ == nullptr) return refuse("no region was open; call start() before stop()");
    return hand_out(RegionStyle::start_stop, as_calibrated);
  }

  [[gnu::always_inline]] Counts measure_quickly(detail::Trampoline function, void* argument,
                                                bool as_calibrated) {
    std::uint64_t* const record = take_next();
    Counts counts =
        hand_out(RegionStyle::measure, as_calibrated);  // Early, so the body cannot reuse it.
    return meter_->call_quickly(record, function, argument) ? std::move(counts)
                                                            : refuse_after_body();
  }

  [[gnu::noinline]] Counts measure_less_quickly(detail::Trampoline function, void* argument,
                                                bool as_calibrated) {
    const bool is_quick = is_free(*next_) && meter_->prepare_quick_soft_region();
    return is_quick ? measure_quickly(function, argument, as_calibrated)
                    : measure_slowly(function, argument, as_calibrated);
  }

  [[gnu::noinline]] Counts measure_slowly(detail::Trampoline function, void* argument,
                                          bool as_calibrated) {
    if (const char* refusal = meter_->refusal()) return function(argument), refuse(refusal);
    if (!is_free(*next_)) renew(*next_);
    std::uint64_t* const record = take_next();
    Counts counts = hand_out(RegionStyle::measure, as_calibrated);
    return meter_->call(record, function, argument) && !meter_->forked() ? std::move(counts)
                                                                         : refuse_after_body();
  }

  /// The result for a body that forked, or that used these counters itself.
  [[gnu::noinline]] Counts refuse_after_body() const {
    const char* refusal = meter_->refusal();
    return refuse(refusal
                      ? refusal
                      : "the body used these counters itself; open a second set, or use Region");
  }

  [[nodiscard]] Counts refuse(const char* reason) const {
    auto* result = new RecordedCounts{context_, {}};
    result->refusal = reason;
    return Counts{result};
  }

  std::array<ResultSlot, 8> slots_;
  ResultSlot* next_ = slots_.data();
  RecordedCounts* open_ = nullptr;  ///< The result of the region that start() has begun.
  bool opened_optimised_ = true;
  std::unique_ptr<counting::RegionMeter> meter_;
  std::shared_ptr<const ResultContext> context_;
};

Result<Counters> Counters::open(std::string_view events, const Options& options,
                                detail::Trampoline empty_body) {
  const counting::LibraryCall call;
  const events::Machine machine = events::Machine::host();
  os::Kernel& kernel = os::Kernel::host();
  const auto resolved = counting::resolve_list(events, machine, options.event_dir);
  PERFTALLY_TRY(resolved);
  const auto plan = counting::plan_region(*resolved, options.engine, machine, kernel);
  PERFTALLY_TRY(plan);
  auto meter = counting::RegionMeter::open(
      *plan, options, empty_body ? empty_body : perftally_do_nothing, kernel, machine);
  PERFTALLY_TRY(meter);
  return Counters{std::make_unique<State>(std::move(*meter), resolved->selection)};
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

bool Counters::usable_here() const { return state_ && state_->meter().refusal() == nullptr; }

bool Counters::reads_in_user_space() const {
  return state_ && state_->meter().reads_in_user_space();
}

std::vector<std::string> Counters::notes() const {
  return state_ ? state_->meter().notes() : std::vector<std::string>{};
}

}  // namespace perftally
