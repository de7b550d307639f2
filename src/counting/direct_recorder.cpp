#include "counting/direct_recorder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "counting/library_call.hpp"
#include "metrics/statistics.hpp"

namespace perftally::counting {

/// A record is that of the kernel's counters, and then the direct reader's result.
struct DirectInterpreter final : Interpreter {
  std::vector<std::optional<std::size_t>> places;           ///< For each event.
  std::array<std::vector<std::uint64_t>, 2> direct_biases;  ///< By Framing, and then by place.
  std::vector<std::uint64_t> laps_ns;                       ///< By place.
  std::size_t kernel_words = 0;

  [[nodiscard]] const direct::RegionHeader& header(perf::Record record) const {
    return *reinterpret_cast<const direct::RegionHeader*>(record + kernel_words);
  }
  [[nodiscard]] std::uint64_t count(perf::Record record, std::size_t place) const {
    return record[kernel_words + 1 + place];
  }

  [[nodiscard]] Tally tally(std::size_t event, perf::Record record, Framing framing,
                            bool on_time) const override {
    const std::optional<std::size_t> place = places[event];
    if (!place) return Interpreter::tally(event, record, framing, on_time);
    if (header(record).unread != 0) return {.usage = {.fault = Fault::left_cpu}};

    const std::uint64_t time_ns = std::max<std::uint64_t>(1, decoder.elapsed_ns(record));
    Tally tally{.usage = {count(record, *place), time_ns, time_ns},
                .bias = direct_biases[static_cast<std::size_t>(framing)][*place]};
    if ((header(record).disturbed >> *place & 1) != 0 || !on_time || time_ns > laps_ns[*place] ||
        !pmu_is_plausible(tally.usage.raw, time_ns, direct::fastest_per_ns))
      tally.flags |= Flag::disturbed;
    if (translated || perf::RegionDecoder::perturbed(record)) tally.flags |= Flag::perturbed;
    return tally;
  }
};

namespace {

std::shared_ptr<const perf_event::Layout> with_direct_events(perf_event::Layout layout,
                                                             const direct::Session& session) {
  for (std::size_t index = 0; index < session.events().size(); ++index) {
    const direct::OpenEvent& ours = session.events()[index];
    if (ours.by_kernel) continue;
    layout.events[index].label = ours.label;
    layout.events[index].traits = {
        .unavailable = ours.unavailable, .flags = ours.flags, .doubts_zero = ours.unproven};
  }
  return std::make_shared<const perf_event::Layout>(std::move(layout));
}

}  // namespace

Result<std::unique_ptr<Recorder>> DirectRecorder::open(const events::Plan& plan,
                                                       const Options& options,
                                                       detail::Trampoline empty_body,
                                                       os::Kernel& kernel,
                                                       const events::Machine& machine) {
  if (options.scope != Scope::thread) {
    return Error{Errc::invalid_argument, "the direct engine counts one thread, on one CPU",
                 "open counters on each thread, or use the perf engine"};
  }
  auto reader =
      direct::RegionReader::open(plan, machine, options.event_dir, os::Processors::host());
  PERFTALLY_TRY(reader);
  const direct::Session& session = (*reader)->session();
  auto kernel_reader =
      open_reader(session.plan_for_kernel(machine), {.reads = Reads::system_call}, kernel, machine);
  PERFTALLY_TRY(kernel_reader);
  const auto layout = with_direct_events(*(*kernel_reader)->session().layout(), session);

  const auto meaning = std::make_shared<DirectInterpreter>();
  for (const direct::OpenEvent& event : session.events()) meaning->places.push_back(event.place);
  for (std::size_t place = 0; place < session.counters().size(); ++place)
    meaning->laps_ns.push_back(session.lap_ns(place));
  std::unique_ptr<DirectRecorder> recorder{
      new DirectRecorder{std::move(*kernel_reader), std::move(*reader), meaning}};
  recorder->calibrate(Reads::system_call, empty_body);
  meaning->direct_biases = {recorder->find_biases(nullptr), recorder->find_biases(empty_body)};
  recorder->describe_events(layout);
  recorder->add_note(fmt::format("the thread is pinned to CPU {} until the counters are closed",
                                 session.access().cpu()));
  return std::unique_ptr<Recorder>{std::move(recorder)};
}

DirectRecorder::DirectRecorder(std::unique_ptr<perf::RegionReader> kernel_reader,
                               std::unique_ptr<direct::RegionReader> reader,
                               const std::shared_ptr<DirectInterpreter>& interpreter)
    : Recorder(std::move(kernel_reader), Scope::thread, interpreter),
      reader_(std::move(reader)),
      meaning_(*interpreter) {
  meaning_.kernel_words = Recorder::new_record().size();
}

perftally_edge DirectRecorder::edge_around(const perftally_edge& of_kernel) {
  return reader_->edge_inside(of_kernel);
}

std::vector<std::uint64_t> DirectRecorder::new_record() const {
  return std::vector<std::uint64_t>(meaning_.kernel_words + reader_->result_words());
}

const perftally_edge* DirectRecorder::begin(std::uint64_t* record) {
  filling_ = record;
  reader_->begin();
  return Recorder::begin(record);
}

bool DirectRecorder::end() {
  const bool on_time = Recorder::end();
  reader_->end(filling_ + meaning_.kernel_words);
  return on_time;
}

bool DirectRecorder::call(std::uint64_t* record, detail::Trampoline body, void* argument) {
  library_call([&] { reader_->begin(); });
  if (!Recorder::call(record, body, argument)) return false;
  if (!forked()) library_call([&] { reader_->end(record + meaning_.kernel_words); });
  return true;
}

// The median: exact for instructions, and not moved by an interrupt or a cold cache for cycles.
std::vector<std::uint64_t> DirectRecorder::find_biases(detail::Trampoline body) {
  constexpr int samples = 31;
  std::vector<std::vector<std::uint64_t>> counts(reader_->session().counters().size());
  std::vector<std::uint64_t> record = new_record();
  for (int sample = 0; sample < samples; ++sample) {
    run_empty_region(record.data(), body);
    for (std::size_t place = 0; place < counts.size(); ++place) {
      counts[place].push_back(meaning_.count(record.data(), place));
    }
  }
  std::vector<std::uint64_t> biases(counts.size());
  std::ranges::transform(counts, biases.begin(), metrics::median);
  return biases;
}

}  // namespace perftally::counting
