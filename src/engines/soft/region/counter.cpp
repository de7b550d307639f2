#include "engines/soft/region/counter.hpp"

#include <link.h>
#include <sys/auxv.h>
#include <sys/single_threaded.h>

#include <utility>

#include "engines/soft/binaries.hpp"
#include "engines/soft/events.hpp"
#include "engines/soft/region/pause.hpp"
#include "engines/soft/region/stub_layout.h"
#include "engines/soft/region/stubs.hpp"

extern "C" {
// sigaction under glibc's internal name, which sanitizers and other wrappers do not intercept.
void libc_sigaction() __asm__("__sigaction");
[[gnu::weak]] extern const std::ptrdiff_t libc_rseq_offset __asm__("__rseq_offset");
}

namespace perftally::soft {
namespace {

using translator::ClientRequest;

static_assert(offsetof(StubArguments, inner.stop_stub) == ARGUMENTS_INNER_STOP_STUB);
static_assert(offsetof(StubArguments, inner.stop_argument) == ARGUMENTS_INNER_STOP_ARGUMENT);
static_assert(offsetof(StubArguments, inner.start_stub) == ARGUMENTS_INNER_START_STUB);
static_assert(offsetof(StubArguments, inner.start_argument) == ARGUMENTS_INNER_START_ARGUMENT);
static_assert(offsetof(StubArguments, at_start) == ARGUMENTS_AT_START);
static_assert(offsetof(StubArguments, at_stop) == ARGUMENTS_AT_STOP);
static_assert(offsetof(StubArguments, after_start) == ARGUMENTS_AFTER_START);
static_assert(offsetof(StubArguments, before_stop) == ARGUMENTS_BEFORE_STOP);
static_assert(offsetof(ClientRequest, served) == REQUEST_SERVED);

/// A value of `served` that shows that a stub has not run: a stub writes 0, and the translator 1.
constexpr std::uint32_t not_sent = 2;

ClientRequest probe() { return send(ClientRequest::nothing); }

/// The calling thread's area for restartable sequences. Null before glibc 2.35.
void* libc_rseq_area() {
  if (&libc_rseq_offset == nullptr) return nullptr;
  return static_cast<char*>(__builtin_thread_pointer()) + libc_rseq_offset;
}

__thread translator::Parking parking __attribute__((tls_model("initial-exec")));

/// The layout of this engine's words in a record. One count for each event comes last.
enum Word : std::size_t { count_gap_word, partial_word, first_count_word };

struct SoftRegionDecoder final : RegionDecoder {
  std::size_t first_word = 0;
  Scope scope = Scope::thread;
  std::vector<Flags> flags;  ///< For each event.
  BiasesByStyle biases{};

  [[nodiscard]] RegionUsage usage(std::size_t event, const RecordView& record) const override {
    const std::uint64_t* const ours = record.words + first_word;
    if (ours[count_gap_word] != 0)
      return {.count_gap = static_cast<CountGap>(ours[count_gap_word])};
    const std::uint64_t time_ns = std::max<std::uint64_t>(1, record.elapsed_ns);
    RegionUsage result{.usage = {ours[first_count_word + event], time_ns, time_ns},
                       .bias = biases[static_cast<std::size_t>(record.style)][event].value_or(0),
                       .flags = flags[event]};
    if (ours[partial_word] != 0) result.flags |= Flag::partial;
    // In process scope, stop() always reaches the stop stub through library code.
    const bool late = scope == Scope::process && record.style == RegionStyle::start_stop;
    if (late || !record.as_calibrated) result.flags |= Flag::perturbed;
    return result;
  }

  /// The places are those of our part of the record, and of the count.
  static PlainUsage plain_usage(const std::uint64_t* record, const PlainDecoder& self) {
    const std::uint64_t count = record[self.places[1]];
    const bool is_plain =
        record[self.places[0] + count_gap_word] == 0 && static_cast<std::int64_t>(count) >= 0;
    return is_plain ? PlainUsage{count, self.elapsed_ns(record)} : PlainUsage{};
  }

  [[nodiscard]] PlainDecoder plain(std::size_t event) const override {
    if (scope == Scope::process) return {};
    return {.function = plain_usage,
            .places = {first_word, first_word + first_count_word + event},
            .bias = {biases[0][event].value_or(0), biases[1][event].value_or(0)},
            .flags = flags[event]};
  }
};

}  // namespace

__thread int thread_holds = 0;

bool thread_is_translated() { return probe().served != 0; }

os::Descriptor region_table_from_translator() {
  const ClientRequest answer = send(ClientRequest::open_regions);
  return os::Descriptor{answer.served != 0 ? answer.descriptor : -1};
}

Result<std::unique_ptr<SoftRegionCounter>> SoftRegionCounter::open(
    std::span<const events::Event> events, Scope scope, RecordWriter& writer) {
  std::unique_ptr<SoftRegionCounter> counter{new SoftRegionCounter};
  for (const events::Event& event : events) {
    counter->events_.push_back(counted(event));
    counter->indices_.push_back(tally_index(event).value());
  }
  counter->scope_ = scope;
  counter->at_start_.models = models_of(events);
  counter->at_start_.exact_events = counter->at_stop_.exact_events = 0;
  counter->set_scope(Scope::thread);  // The bias must not include other threads' work.
  PERFTALLY_TRY(counter->load());
  counter->set_counted(false, false);  // Keeps the other engine's calibration out of stat's total.
  counter->first_word_ = writer.words();
  writer.grow_to(writer.words() + first_count_word + events.size());
  return counter;
}

/// Attaches the translator to this thread, unless `stat` launched the process under it.
Result<void> SoftRegionCounter::load() {
  const ClientRequest answer = probe();
  if (answer.launched != 0 && answer.served_size < offsetof(ClientRequest, exact_events)) {
    return Error{Errc::unsupported,
                 "the perftally that launched this program is older than its library",
                 "upgrade the tool"};
  }
  if (answer.launched != 0) return {};
  if (scope_ == Scope::process) {
    return Error{
        Errc::unsupported,
        "the soft engine, which needs no PMU, counts a whole process only from its launch",
        "run the program under `perftally stat --engine soft`, or count each thread by itself"};
  }

  auto decoder = decoder_path();
  PERFTALLY_TRY(decoder);
  const auto attach = load_translator();
  PERFTALLY_TRY(attach);
  if (!thread_is_translated()) install_cancellation_handler();
  decoder_path_ = std::move(*decoder);
  attach_ = *attach;
  attach_request_.decoder = decoder_path_.c_str();
  attach_request_.single_threaded = &__libc_single_threaded;
  attach_request_.libc_sigaction = reinterpret_cast<const void*>(libc_sigaction);
  attach_request_.code_log = code_log();
  attach_request_.rseq_area = libc_rseq_area();
  attach_request_.parking = &parking;
  attach_request_.loader_code = _r_debug.r_brk;
  attach_request_.cpu_features = getauxval(AT_HWCAP2);
  if (const int error = hold_thread()) {
    return system_error(error, "the translator cannot take this thread over");
  }
  return {};
}

int SoftRegionCounter::hold_thread() {
  // A thread that has gone native must be attached again.
  if (attach_ == nullptr || (held_ && thread_is_translated())) return 0;
  ClientRequest& request = attach_request_;
  request.error = 0;
  perftally_soft_send(&request);
  while (request.served == 0 && request.error == 0) {
    attach_(&request);
    if (request.other_attach != 0) attach_ = reinterpret_cast<Attach>(request.other_attach);
  }
  thread_holds += (request.error == 0 ? 1 : 0) - (held_ ? 1 : 0);
  held_ = request.error == 0;
  return request.error;
}

void SoftRegionCounter::release_thread() {
  if (!calibrated_ || !std::exchange(held_, false)) return;
  --thread_holds;
  perftally_soft_send(&release_request_);
}

perftally_edge SoftRegionCounter::edges(const perftally_edge& others) {
  arguments_.inner = others;
  const bool launched = attach_ == nullptr;
  return {.stop_stub = launched ? perftally_soft_pausing_stop_stub : perftally_soft_stop_stub,
          .stop_argument = &arguments_,
          .start_stub = launched ? perftally_soft_pausing_start_stub : perftally_soft_start_stub,
          .start_argument = &arguments_};
}

void SoftRegionCounter::set_scope(Scope scope) {
  at_start_.kind =
      scope == Scope::process ? ClientRequest::read_process : ClientRequest::read_thread;
  at_stop_.kind = at_start_.kind;
  at_start_.single_threaded = at_stop_.single_threaded = &__libc_single_threaded;
}

void SoftRegionCounter::set_counted(bool between, bool afterwards) {
  after_start_.pausing = between ? ClientRequest::resume : ClientRequest::pause;
  at_start_.pausing = attach_ == nullptr ? ClientRequest::pause : after_start_.pausing;
  at_stop_.pausing = afterwards ? ClientRequest::resume : ClientRequest::pause;
}

void SoftRegionCounter::forget_edges(std::uint64_t* /*record*/) {
  at_start_.served = at_stop_.served = not_sent;
}

bool SoftRegionCounter::has_both_edges(const std::uint64_t* /*record*/) const {
  return at_start_.served != not_sent && at_stop_.served <= at_start_.served;
}

std::shared_ptr<const RegionDecoder> SoftRegionCounter::calibrate(const EmptyRegions& empty) {
  const auto decoder = std::make_shared<SoftRegionDecoder>();
  decoder->first_word = first_word_;
  decoder->scope = scope_;
  const auto modelled = [&](std::size_t event) {
    return indices_[event] >= translator::exact_count;
  };
  for (std::size_t event = 0; event < events_.size(); ++event) {
    // The models have not seen what an attached thread ran natively before the region.
    decoder->flags.push_back(modelled(event) && attach_ != nullptr ? Flag::disturbed : Flags{});
  }
  set_counted(true, false);
  decoder->biases.fill(Biases(events_.size()));
  // All empty regions count the same, unless a signal handler adds to one. A modelled event gets no
  // bias, because the edges' own misses depend on what the region has left in the model.
  decoder->biases =
      empty.biases(events_.size(), {.samples = 9, .take_minimum = true},
                   [&](std::size_t event, const RecordView& record) {
                     return modelled(event) ? Usage{} : decoder->usage(event, record).usage;
                   });
  set_scope(scope_);
  for (std::size_t event = 0; event < events_.size(); ++event)
    at_start_.exact_events |= 1U << (modelled(event) ? translator::instructions : indices_[event]);
  at_stop_.exact_events = at_start_.exact_events;
  at_stop_.ends_region = 1;
  calibrated_ = true;
  return decoder;
}

void SoftRegionCounter::before_start(std::uint64_t* /*record*/, bool paused) {
  if (calibrated_) set_counted(true, !paused);
  hold_thread();  // If this fails, the read at the start edge fails too, and shows a count gap.
}

CountGap SoftRegionCounter::count_gap() const {
  if (at_start_.served == 0)
    return attach_ != nullptr ? CountGap::not_attached : CountGap::went_native;
  // In process scope, the threads that stayed translated still give a lower bound.
  const bool thread_left =
      at_start_.kind == ClientRequest::read_thread && at_start_.count_gaps != at_stop_.count_gaps;
  return at_stop_.served == 0 || thread_left ? CountGap::went_native : CountGap::none;
}

void SoftRegionCounter::after_stop(std::uint64_t* record) {
  std::uint64_t* const ours = record + first_word_;
  ours[count_gap_word] = static_cast<std::uint64_t>(count_gap());
  if (ours[count_gap_word] != 0) return;
  const auto changed = [&](std::uint64_t ClientRequest::*field) {
    return at_start_.*field != at_stop_.*field;
  };
  // A thread that went native before the region may still be running.
  const bool missed_in_process =
      changed(&ClientRequest::processes_born) || at_stop_.count_gaps != 0;
  const bool missed_in_thread =
      changed(&ClientRequest::threads_born) || changed(&ClientRequest::work_elsewhere);
  const bool whole_process = at_start_.kind == ClientRequest::read_process;
  ours[partial_word] = whole_process && missed_in_process ? 1 : 0;
  // Flag the whole record: work handed to another thread is missing from every engine's counts.
  if (!whole_process && missed_in_thread)
    reinterpret_cast<RecordHeader*>(record)->flags |= Flags{Flag::partial}.bits();
  std::ranges::transform(indices_, ours + first_count_word, [&](translator::Event event) {
    return at_stop_.count(event) - at_start_.count(event);
  });
}

}  // namespace perftally::soft
