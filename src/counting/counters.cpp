#include <array>
#include <atomic>
#include <perftally/counters.hpp>

#include "counting/count_source.hpp"
#include "counting/prepare.hpp"
#include "counting/recorder.hpp"

namespace perftally {
namespace {

using counting::Framing;
using counting::Interpreter;

/// One region's record as the stubs wrote it. It is decoded only when someone looks.
struct RecordedCounts final : detail::CountSource {
  RecordedCounts(std::shared_ptr<const Interpreter> shared, std::vector<std::uint64_t> words)
      : interpreter(std::move(shared)), record(std::move(words)) {}

  [[nodiscard]] const perf::Layout& layout() const { return *interpreter->decoder.layout; }
  [[nodiscard]] std::size_t size() const override { return layout().events.size(); }
  [[nodiscard]] const EventLabel& label(std::size_t index) const override {
    return *layout().events[index].label;
  }

  [[nodiscard]] Count at(std::size_t index) const override {
    const perf::OpenEvent& event = layout().events[index];
    if (refusal != nullptr) return {event.label, unavailable(refusal)};
    const perf::ReadPath path = interpreter->decoder.path(record.data());
    const std::uint64_t bias = interpreter->biases_for(framing, path)[index];
    Measurement result =
        perf::conclude(interpreter->decoder.usage(index, record.data()), bias, event.traits);
    if (bias > 0 && (!on_time || path == perf::ReadPath::irregular))
      result.flags |= Flag::disturbed;
    return {event.label, std::move(result)};
  }

  [[nodiscard]] std::vector<metrics::Metric> derive(std::span<const Count> all) const override {
    return interpreter->metrics.evaluate(all);
  }

  std::shared_ptr<const Interpreter> interpreter;
  std::vector<std::uint64_t> record;
  Framing framing = Framing::bare;
  bool on_time = true;
  const char* refusal = nullptr;
};

}  // namespace

class Counters::State {
 public:
  explicit State(std::unique_ptr<counting::Recorder> opened) : recorder(std::move(opened)) {
    for (auto& result : results_) result = new_result();
  }

  /// Results are used again once the caller has dropped them, so that a loop allocates nothing.
  std::shared_ptr<RecordedCounts>& next_result() {
    auto& result = results_[turn_++ % results_.size()];
    if (result.use_count() > 1) [[unlikely]]
      renew(result);
    std::atomic_thread_fence(std::memory_order_acquire);  // Another thread may have held it last.
    return result;
  }

  [[gnu::noinline]] Counts refuse(const char* reason) const {
    auto result =
        std::make_shared<RecordedCounts>(recorder->interpreter(), std::vector<std::uint64_t>{});
    result->refusal = reason;
    return Counts{std::move(result)};
  }

  [[nodiscard]] std::size_t turn() const { return turn_; }

  std::unique_ptr<counting::Recorder> recorder;
  std::shared_ptr<RecordedCounts>* open_region = nullptr;

 private:
  [[nodiscard]] std::shared_ptr<RecordedCounts> new_result() const {
    return std::make_shared<RecordedCounts>(recorder->interpreter(), recorder->new_record());
  }
  [[gnu::noinline]] void renew(std::shared_ptr<RecordedCounts>& result) { result = new_result(); }

  std::array<std::shared_ptr<RecordedCounts>, 8> results_;
  std::size_t turn_ = 0;
};

Result<Counters> Counters::open(std::string_view events, const Options& options,
                                detail::Trampoline empty_body) {
  const events::Machine machine = events::Machine::host();
  const auto plan = counting::plan_events(events, machine, options.event_dir);
  PERFTALLY_TRY(plan);
  auto recorder = counting::Recorder::open(
      *plan, options, empty_body ? empty_body : perftally_do_nothing, os::Kernel::host(), machine);
  PERFTALLY_TRY(recorder);
  return Counters{std::make_unique<State>(std::move(*recorder))};
}

Counters::Counters(std::unique_ptr<State> state) : state_(std::move(state)) {}
Counters::Counters(Counters&& other) noexcept = default;
Counters& Counters::operator=(Counters&& other) noexcept = default;
Counters::~Counters() = default;

const perftally_edge* Counters::before_start_edge() {
  State* const state = state_.get();
  if (state == nullptr || state->recorder->refusal() != nullptr) return &counting::idle_edge;
  state->open_region = &state->next_result();
  return state->recorder->begin((*state->open_region)->record.data());
}

Counts Counters::after_stop_edge() {
  State* const state = state_.get();
  if (state == nullptr) return {};
  if (const char* refusal = state->recorder->refusal()) return state->refuse(refusal);
  const auto* const result = std::exchange(state->open_region, nullptr);
  if (result == nullptr) return state->refuse("no region was open; call start() before stop()");
  (*result)->on_time = state->recorder->end();
  (*result)->framing = Framing::bare;
  return Counts{*result};
}

Counts Counters::measure(detail::Trampoline function, void* argument) {
  State* const state = state_.get();
  if (state == nullptr) return function(argument), Counts{};
  if (const char* refusal = state->recorder->refusal()) {
    return function(argument), state->refuse(refusal);
  }

  state->open_region = nullptr;
  std::shared_ptr<RecordedCounts> result = state->next_result();
  const std::size_t turn = state->turn();
  state->recorder->call(result->record.data(), function, argument);
  if (const char* refusal = state->recorder->refusal()) return state->refuse(refusal);
  if (state->turn() != turn) {
    state->open_region = nullptr;
    return state->refuse("the body used these counters itself; open a second set, or use Region");
  }
  result->on_time = true;
  result->framing = Framing::call;
  return Counts{std::move(result)};
}

bool Counters::reads_in_user_space() const {
  return state_ && state_->recorder->reads_in_user_space();
}

std::vector<std::string> Counters::notes() const {
  return state_ ? state_->recorder->notes() : std::vector<std::string>{};
}

}  // namespace perftally
