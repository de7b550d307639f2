#include "counting/recorder.hpp"

#include <algorithm>

#include "counting/direct_recorder.hpp"
#include "counting/prepare.hpp"
#include "counting/region_metrics.hpp"
#include "counting/soft_recorder.hpp"
#include "counting/valgrind.hpp"
#include "metrics/statistics.hpp"

namespace perftally::counting {
namespace {

constexpr std::size_t samples = 31;
constexpr std::uint64_t longest_tick_ns = 12'000'000;
/// No counter or read(2) gives this as a Sample's result.
constexpr std::uint64_t not_read = std::uint64_t{1} << 63;
static_assert(offsetof(perf::Sample, result) == 0);

events::Plan all_unavailable(std::vector<events::Event> events, const char* reason,
                             const events::Machine& machine) {
  for (events::Event& event : events) {
    event.unavailable = reason;
    event.encodings.clear();
  }
  return events::plan_groups(std::move(events), machine);
}

perf_event::CounterTarget target_for(const Options& options) {
  if (options.scope == Scope::process) {
    return {.processes = {getpid()}, .inherit = perf_event::Inherit::threads};
  }
  return {.threads = {0}, .user_reads = options.reads != Reads::system_call};
}

}  // namespace

Tally Interpreter::tally(std::size_t event, perf::Record record, Framing framing,
                         bool on_time) const {
  Tally tally{.usage = decoder.usage(event, record)};
  if (tally.usage.running_ns == 0) {
    // It did not see the edges. Unless it was waiting for its turn, someone has disabled it.
    if (tally.usage.enabled_ns == 0) tally.flags |= Flag::partial;
    return tally;
  }
  if (translated || perf::RegionDecoder::perturbed(record)) tally.flags |= Flag::perturbed;
  // An irregular path gets the smaller bias, so that none of the user's work is removed.
  const perf::ReadPath path = decoder.path(record);
  const bool user_space = path != perf::ReadPath::system_call;
  const auto& bias = biases[static_cast<std::size_t>(framing)][user_space ? 1 : 0][event];
  tally.bias = bias.value_or(0);
  const bool regular = on_time && path != perf::ReadPath::irregular;
  if (!bias || (!regular && tally.bias > 0)) tally.flags |= Flag::disturbed;
  if (decoder.doubts(event, record)) tally.flags |= Flag::disturbed;
  return tally;
}

std::vector<metrics::Metric> Interpreter::derive(std::span<const Count> counts,
                                                 perf::Record record) const {
  // The elapsed time takes in the edges, so it is only for metrics that someone wants even so.
  if (!has_selection) return metrics.evaluate(counts);
  return evaluate(metrics, counts, record != nullptr ? decoder.elapsed_ns(record) : 0);
}

Result<std::unique_ptr<Recorder>> Recorder::open(const events::Plan& plan, const Options& options,
                                                 detail::Trampoline empty_body, os::Kernel& kernel,
                                                 const events::Machine& machine) {
  const auto engine = choose_engine(options.engine, plan, machine, kernel);
  PERFTALLY_TRY(engine);
  // Valgrind cannot run our translator or rdpmc, and the kernel would count Valgrind's own work.
  const bool emulated = running_on_valgrind();
  if (!emulated && *engine == Engine::soft) {
    return SoftRecorder::open(plan, options, empty_body, kernel, machine);
  }
  if (!emulated && *engine == Engine::direct) {
    return DirectRecorder::open(plan, options, empty_body, kernel, machine);
  }
  const char* const reason = "the program runs under Valgrind; fix: run it by itself to count";
  auto reader = open_reader(emulated ? all_unavailable(plan.events, reason, machine) : plan,
                            options, kernel, machine);
  PERFTALLY_TRY(reader);
  return calibrated(std::move(*reader), options, empty_body);
}

Result<std::unique_ptr<perf::RegionReader>> Recorder::open_reader(const events::Plan& plan,
                                                                  const Options& options,
                                                                  os::Kernel& kernel,
                                                                  const events::Machine& machine) {
  return perf::RegionReader::open(plan, target_for(options), kernel, machine);
}

std::unique_ptr<Recorder> Recorder::calibrated(std::unique_ptr<perf::RegionReader> reader,
                                               const Options& options,
                                               detail::Trampoline empty_body) {
  std::unique_ptr<Recorder> recorder{
      new Recorder{std::move(reader), options.scope, std::make_shared<Interpreter>()}};
  recorder->calibrate(options.reads, empty_body);
  return recorder;
}

Recorder::Recorder(std::unique_ptr<perf::RegionReader> reader, Scope scope,
                   std::shared_ptr<Interpreter> interpreter)
    : reader_(std::move(reader)),
      edge_(new StackedEdge{.reader = reader_.get()}),
      owner_(scope == Scope::process ? any_thread : assign_thread_serial()),
      quick_owner_(&reader_->word_wiped_on_fork()),
      interpreter_(std::move(interpreter)),
      notes_(reader_->session().notes()) {
  if (owner_ == any_thread) ++process_watchers;
}

Recorder::~Recorder() {
  if (owner_ == any_thread) --process_watchers;
  if (edge_->below == nullptr) return;
  if (owner_ == thread_serial) {
    remove_edge(*edge_);
  } else {
    // It is on a stack that we cannot reach, so it must stay behind, doing nothing.
    StackedEdge* const left_behind = edge_.release();
    left_behind->stop_stub = idle_edge.stop_stub;
    left_behind->reader = nullptr;
  }
}

void Recorder::run_stop_edge() {
  reinterpret_cast<void (*)(const void*)>(edge_->stop_stub)(edge_->stop_argument);
}

void Recorder::lay_out(bool with_pages) {
  reader_->lay_out(with_pages);
  static_cast<perftally_edge&>(*edge_) = edge_around(reader_->edge());
}

bool Recorder::translated_since_opening() const {
  return !interpreter_->translated && soft::thread_is_translated();
}

bool Recorder::another_thread_intruded() const {
  return owner_ == any_thread && process_intrusions != process_intrusions_at_begin_;
}

void Recorder::forget_edges(std::uint64_t* record) {
  for (const auto& [start, stop] : reader_->decoder().places)
    record[start] = record[stop] = not_read;
}

bool Recorder::has_both_edges(perf::Record record) const {
  return std::ranges::none_of(reader_->decoder().places, [&](const auto& place) {
    return record[place.start] == not_read || record[place.stop] == not_read;
  });
}

const perftally_edge* Recorder::begin(std::uint64_t* record) {
  // A region of the whole process may be stopped by another thread, so it is on no stack.
  if (owner_ != any_thread && edge_->below == nullptr) push_edge(*edge_);
  const bool translated = translated_since_opening();
  process_intrusions_at_begin_ = process_intrusions;
  reader_->prepare(record);
  reader_->begin(record, reader_->now());
  if (translated) reader_->mark_perturbed();
  return edge_.get();
}

bool Recorder::end() {
  const bool on_top = perftally_open_edge == edge_.get();
  if (!on_top) run_stop_edge();
  std::uint64_t* const record = reader_->record();
  if (another_thread_intruded()) reader_->mark_perturbed();
  reader_->end(reader_->now());
  reader_->settle(record);
  if (edge_->below != nullptr) remove_edge(*edge_);
  return on_top || owner_ == any_thread;
}

bool Recorder::call(std::uint64_t* record, detail::Trampoline body, void* argument) {
  if (edge_->below != nullptr) remove_edge(*edge_);
  const bool translated = translated_since_opening();
  process_intrusions_at_begin_ = process_intrusions;
  reader_->prepare(record);
  const bool filled = call_with_clock(record, body, argument, [&] { return reader_->now(); });
  if (filled) reader_->settle(record);
  if (translated || another_thread_intruded())
    reinterpret_cast<perf::RecordHeader*>(record)->perturbed = 1;
  return filled;
}

void Recorder::describe_events(std::shared_ptr<const perf_event::Layout> layout) {
  interpreter_->metrics = metrics_of(*layout);
  interpreter_->decoder.layout = std::move(layout);
}

void Recorder::select_metrics(const metrics::Selection& selection) {
  if (selection.ratios.empty() && !selection.compiled) return;
  interpreter_->metrics = metrics_of(*interpreter_->decoder.layout, selection);
  interpreter_->has_selection = true;
}

void Recorder::run_empty_region(std::uint64_t* record, detail::Trampoline body) {
  reader_->sharpen();
  if (body != nullptr) {
    call(record, body, record);
    return;
  }
  run_bare_edges(begin(record));
  end();
}

// The median: exact for instructions, and not moved by an interrupt or a cold cache for cycles.
Recorder::Calibration Recorder::sample_empty_regions(detail::Trampoline body) {
  const perf::RegionDecoder& decoder = reader_->decoder();
  const auto& events = decoder.layout->events;
  std::vector<std::vector<std::uint64_t>> raw(events.size());
  std::vector<std::uint64_t> elapsed;
  std::vector<std::uint64_t> record = new_record();
  std::size_t in_user_space = 0;
  // What other threads do meanwhile is no part of the bias.
  const auto caller = owner_ == any_thread ? std::optional{gettid()} : std::nullopt;

  // Events that take turns can be sampled only in their turn, which comes with the kernel's tick.
  const std::uint64_t deadline = os::monotonic_ns() + longest_tick_ns * (2 + events.size() / 4);
  for (bool wanting = true; wanting;) {
    run_empty_region(record.data(), body);
    if (elapsed.size() < samples) {
      elapsed.push_back(decoder.elapsed_ns(record.data()));
      in_user_space += decoder.path(record.data()) == perf::ReadPath::user_space ? 1 : 0;
    }
    bool awaiting_turn = false;
    for (std::size_t event = 0; event < events.size(); ++event) {
      const Usage usage = decoder.usage(event, record.data(), caller);
      // A fault, or an event that did not open, leaves no enabled time.
      if (raw[event].size() == samples || usage.enabled_ns == 0) continue;
      if (usage.running_ns == usage.enabled_ns) raw[event].push_back(usage.raw);
      awaiting_turn = awaiting_turn || raw[event].size() < samples;
    }
    wanting = elapsed.size() < samples || (awaiting_turn && os::monotonic_ns() < deadline);
  }

  Calibration result{.elapsed_ns = metrics::median(elapsed),
                     .user_space = 2 * in_user_space > samples};
  for (const auto& values : raw) {
    result.biases.push_back(values.empty() ? std::nullopt : std::optional{metrics::median(values)});
  }
  return result;
}

void Recorder::calibrate(Reads reads, detail::Trampoline empty_body) {
  interpreter_->translated = soft::thread_is_translated();
  if (reader_->has_pages()) {
    // Under a hypervisor the instruction may trap, and cost more than the system call.
    lay_out(false);
    const std::uint64_t by_system_call_ns = sample_empty_regions(nullptr).elapsed_ns;
    lay_out(true);
    const Calibration with_pages = sample_empty_regions(nullptr);
    user_space_works_ = with_pages.user_space &&
                        (reads == Reads::user_space || with_pages.elapsed_ns <= by_system_call_ns);
  }
  lay_out(user_space_works_);
  if (!user_space_works_) reader_->drop_pages();

  // The page can withdraw its leave at any time, so both paths need their bias.
  for (const bool user_space : {false, true}) {
    reader_->use_pages(user_space);
    for (const Framing framing : {Framing::bare, Framing::call}) {
      Interpreter::Biases& biases = interpreter_->biases_for(framing, user_space);
      if (user_space && !user_space_works_) {
        biases = interpreter_->biases_for(framing, false);
      } else if (framing == Framing::bare || empty_body != nullptr) {
        biases = sample_empty_regions(framing == Framing::bare ? nullptr : empty_body).biases;
      }
    }
  }
  if (reader_->clock_is_ticks() && !reader_->reads_topdown())
    reader_->word_wiped_on_fork() = owner_;
  interpreter_->decoder = reader_->decoder();
  describe_events(reader_->decoder().layout);
}

}  // namespace perftally::counting
