#include "counting/soft_recorder.hpp"

#include <algorithm>
#include <cstring>
#include <span>

#include "engines/soft/events.hpp"
#include "engines/soft/region/pause.hpp"

namespace perftally::counting {

/// A record is that of the kernel's counters, and then a RegionTally.
struct SoftInterpreter final : Interpreter {
  std::vector<std::optional<translator::Event>> indices;  ///< For each event.
  std::array<translator::EventCounts, 2> soft_biases{};   ///< By Framing.
  std::size_t kernel_words = 0;
  Scope scope = Scope::thread;

  [[nodiscard]] soft::RegionTally read(perf::Record record) const {
    soft::RegionTally region;
    std::memcpy(static_cast<void*>(&region), record + kernel_words, sizeof region);
    return region;
  }

  [[nodiscard]] Tally tally(std::size_t event, perf::Record record, Framing framing,
                            bool on_time) const override {
    const std::optional<translator::Event> index = indices[event];
    const soft::RegionTally region = read(record);
    if (!index) {
      Tally of_kernel = Interpreter::tally(event, record, framing, on_time);
      if (region.partial && scope == Scope::thread) of_kernel.flags |= Flag::partial;
      return of_kernel;
    }
    if (region.count_gap != soft::CountGap::none) return {.count_gap = region.count_gap};
    const std::uint64_t time_ns = std::max<std::uint64_t>(1, decoder.elapsed_ns(record));
    Tally tally{.usage = {region.tally.of[*index], time_ns, time_ns},
                .bias = soft_biases[static_cast<std::size_t>(framing)].of[*index]};
    if (region.partial) tally.flags |= Flag::partial;
    if (region.models_missed_work && *index >= translator::exact_count)
      tally.flags |= Flag::disturbed;
    // The stop edge of a bare region of the process is always reached through our own code.
    const bool late = !on_time || (scope == Scope::process && framing == Framing::bare);
    if (late || perf::RegionDecoder::perturbed(record)) tally.flags |= Flag::perturbed;
    return tally;
  }
};

namespace {

bool is_translated(const events::Event& event) { return soft::tally_index(event).has_value(); }

/// `layout` with the translator's events described: as counted, or else with `refusal`.
std::shared_ptr<const perf_event::Layout> with_soft_events(perf_event::Layout layout,
                                                           const events::Plan& plan,
                                                           const std::string& refusal) {
  for (std::size_t index = 0; index < plan.events.size(); ++index) {
    if (!is_translated(plan.events[index])) continue;
    perf_event::OpenEvent& open = layout.events[index];
    open.label = soft::label_of(plan.events[index]);
    open.traits = {.unavailable = refusal};
    open.event.modifiers.user = true;
  }
  return std::make_shared<const perf_event::Layout>(std::move(layout));
}

}  // namespace

Result<std::unique_ptr<Recorder>> SoftRecorder::open(const events::Plan& plan,
                                                     const Options& options,
                                                     detail::Trampoline empty_body,
                                                     os::Kernel& kernel,
                                                     const events::Machine& machine) {
  const Options by_system_call{.scope = options.scope, .reads = Reads::system_call};
  auto kernel_reader =
      open_reader(soft::plan_for_kernel(plan, machine), by_system_call, kernel, machine);
  PERFTALLY_TRY(kernel_reader);
  if (!soft::counts_any(plan.events)) {
    return calibrated(std::move(*kernel_reader), by_system_call, empty_body);
  }

  auto reader = soft::RegionReader::open(options.scope);
  const auto layout = with_soft_events(*(*kernel_reader)->session().layout(), plan,
                                       reader ? "" : reader.error().message());
  if (!reader) {
    auto plain = calibrated(std::move(*kernel_reader), by_system_call, empty_body);
    plain->describe_events(layout);
    return plain;
  }

  (*reader)->set_models(soft::models_of(plan.events));
  const auto interpreter = std::make_shared<SoftInterpreter>();
  std::ranges::transform(plan.events, std::back_inserter(interpreter->indices), soft::tally_index);
  std::unique_ptr<SoftRecorder> recorder{
      new SoftRecorder{std::move(*kernel_reader), std::move(*reader), options.scope, interpreter}};
  recorder->calibrate_all(options.scope, empty_body);
  recorder->describe_events(layout);
  if (options.engine == Engine::automatic) {
    recorder->add_note("no hardware event opens here, so the soft engine counts, in user mode");
  }
  return std::unique_ptr<Recorder>{std::move(recorder)};
}

SoftRecorder::SoftRecorder(std::unique_ptr<perf::RegionReader> kernel_reader,
                           std::unique_ptr<soft::RegionReader> reader, Scope scope,
                           const std::shared_ptr<SoftInterpreter>& interpreter)
    : Recorder(std::move(kernel_reader), scope, interpreter),
      translator_(std::move(reader)),
      meaning_(*interpreter) {
  meaning_.kernel_words = Recorder::new_record().size();
  meaning_.scope = scope;
  close_quick_paths();
}

SoftRecorder::~SoftRecorder() { rest(); }

perftally_edge SoftRecorder::edge_around(const perftally_edge& inner) {
  return translator_->edge_around(inner);
}

std::vector<std::uint64_t> SoftRecorder::new_record() const {
  static_assert(sizeof(soft::RegionTally) % sizeof(std::uint64_t) == 0);
  return std::vector<std::uint64_t>(meaning_.kernel_words +
                                    sizeof(soft::RegionTally) / sizeof(std::uint64_t));
}

void SoftRecorder::prepare(std::uint64_t* record, bool stays_paused) {
  if (!calibrating_) translator_->set_counted(true, !stays_paused);
  note_intrusion();
  translator_->hold();  // If this fails, so does the read at the start edge.
  filling_ = record;
}

void SoftRecorder::collect() {
  const soft::RegionTally region = translator_->result();
  std::memcpy(filling_ + meaning_.kernel_words, &region, sizeof region);
}

const perftally_edge* SoftRecorder::begin(std::uint64_t* record) {
  // Anyone's stop edge may run a bare region's stub, and would not know to resume the thread.
  prepare(record, false);
  return Recorder::begin(record);
}

bool SoftRecorder::end() {
  const bool on_time = Recorder::end();
  collect();
  return on_time;
}

void SoftRecorder::rest() {
  filling_ = nullptr;
  // Another thread, or a forked child, would give up a hold that is not ours.
  if (!calibrating_ && refusal() == nullptr) translator_->release();
}

void SoftRecorder::forget_edges(std::uint64_t* record) {
  Recorder::forget_edges(record);
  translator_->forget_edges();
}

bool SoftRecorder::has_both_edges(perf::Record record) const {
  return Recorder::has_both_edges(record) && translator_->has_both_edges();
}

bool SoftRecorder::call(std::uint64_t* record, detail::Trampoline body, void* argument) {
  // Also when the body throws; but not when it has begun a region that is still open.
  struct RestAfterwards {
    SoftRecorder& recorder;
    const std::uint64_t* record;
    ~RestAfterwards() {
      if (recorder.filling_ == record) recorder.rest();
    }
  };
  const soft::Pause pause;
  const RestAfterwards rest_afterwards{*this, record};
  prepare(record, pause.took_effect());
  if (!Recorder::call(record, body, argument) || filling_ != record) return false;
  collect();
  return true;
}

/// Every empty region reads the same, but for one that a signal handler adds to.
translator::EventCounts SoftRecorder::find_bias(detail::Trampoline body) {
  constexpr int samples = 9;
  std::vector<std::uint64_t> record = new_record();
  translator::EventCounts least{};
  for (int sample = 0; sample < samples; ++sample) {
    run_empty_region(record.data(), body);
    const translator::EventCounts tally = meaning_.read(record.data()).tally;
    const std::uint64_t to_beat = least.of[translator::instructions];
    const std::uint64_t instructions = tally.of[translator::instructions];
    if (to_beat == 0 || (instructions != 0 && instructions < to_beat)) least = tally;
  }
  // What the edges miss depends on what the region has left in the models.
  std::ranges::fill(std::span{least.of}.subspan(translator::exact_count), 0);
  return least;
}

void SoftRecorder::calibrate_all(Scope scope, detail::Trampoline empty_body) {
  const soft::Pause pause;
  calibrating_ = true;
  translator_->set_scope(Scope::thread);  // What other threads do meanwhile is no part of the bias.
  translator_->set_counted(false, false);
  calibrate(Reads::system_call, empty_body);
  translator_->set_counted(true, false);
  meaning_.soft_biases = {find_bias(nullptr), find_bias(empty_body)};
  translator_->set_scope(scope);
  calibrating_ = false;
  rest();
}

}  // namespace perftally::counting
