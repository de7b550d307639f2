// The stubs keep only the low 32 bits of each counter. The full value is read just outside them,
// where it adds nothing to the bias. Far fewer than 2^32 events lie between those two reads.

#include "engines/direct/region/counter.hpp"

#include <fmt/core.h>

#include <cstddef>

namespace perftally::direct {

struct StubPair {
  void (*start)();
  void (*stop)();
};

namespace {

#define PERFTALLY_AT(type, field, offset) static_assert(offsetof(type, field) == (offset))
PERFTALLY_AT(ReadSequence, outer.stop_stub, SEQUENCE_OUTER_STOP_STUB);
PERFTALLY_AT(ReadSequence, outer.stop_argument, SEQUENCE_OUTER_STOP_ARGUMENT);
PERFTALLY_AT(ReadSequence, outer.start_stub, SEQUENCE_OUTER_START_STUB);
PERFTALLY_AT(ReadSequence, outer.start_argument, SEQUENCE_OUTER_START_ARGUMENT);
PERFTALLY_AT(ReadSequence, reads, SEQUENCE_READS);
PERFTALLY_AT(ReadSequence::Read, operand, READ_OPERAND);
PERFTALLY_AT(ReadSequence::Read, at_start, READ_AT_START);
PERFTALLY_AT(ReadSequence::Read, at_stop, READ_AT_STOP);
#undef PERFTALLY_AT
static_assert(sizeof(ReadSequence::Read) == READ_SIZE && SEQUENCE_COUNTERS == PMU_MAX_REQUESTS);

#ifdef __x86_64__
extern "C" const StubPair perftally_direct_stubs[SEQUENCE_COUNTERS + 1];
#else  // PmuAccess::open() has refused.
constexpr StubPair perftally_direct_stubs[SEQUENCE_COUNTERS + 1]{};
#endif

std::uint32_t low_half(std::uint64_t count) { return static_cast<std::uint32_t>(count); }

/// Our part of a record starts with this word. The count of each counter follows it.
struct [[gnu::may_alias]] ReadStatus {
  std::uint32_t disturbed;  ///< A bit for each counter.
  std::uint32_t unread;     ///< Not 0 if the thread could not get back to its CPU: no counts.
};

struct DirectRegionDecoder final : RegionDecoder {
  struct EventCounter {
    std::size_t index = 0;      ///< Into Session::counters().
    std::uint64_t wrap_ns = 0;  ///< The least time in which the counter can wrap all the way.
  };

  std::size_t first_word = 0;
  std::vector<std::optional<EventCounter>> counters;  ///< For each event.
  BiasesByStyle biases{};

  [[nodiscard]] RegionUsage usage(std::size_t event, const RecordView& record) const override {
    const std::optional<EventCounter>& counter = counters[event];
    if (!counter) return {};
    const auto& status = *reinterpret_cast<const ReadStatus*>(record.words + first_word);
    if (status.unread != 0) return {.usage = {.fault = Fault::left_cpu}};

    const std::uint64_t count = record.words[first_word + 1 + counter->index];
    const std::uint64_t time_ns = std::max<std::uint64_t>(1, record.elapsed_ns);
    const bool disturbed = (status.disturbed >> counter->index & 1) != 0 || !record.as_calibrated ||
                           time_ns > counter->wrap_ns ||
                           !pmu_is_plausible(count, time_ns, fastest_per_ns);
    return {.usage = {count, time_ns, time_ns},
            .bias = biases[static_cast<std::size_t>(record.style)][event].value_or(0),
            .flags = disturbed ? Flag::disturbed : Flags{}};
  }

  /// The places are those of the ReadStatus and of the count. The third number is `wrap_ns`.
  static PlainUsage plain_usage(const std::uint64_t* record, const PlainDecoder& self) {
    const PlainUsage usage{record[self.places[1]], self.elapsed_ns(record)};
    const bool is_plain = record[self.places[0]] == 0 && usage.time_ns <= self.places[2] &&
                          pmu_is_plausible(usage.raw, usage.time_ns, fastest_per_ns);
    return is_plain ? usage : PlainUsage{};
  }

  [[nodiscard]] PlainDecoder plain(std::size_t event) const override {
    const std::optional<EventCounter>& counter = counters[event];
    if (!counter) return {};
    return {.function = plain_usage,
            .places = {first_word, first_word + 1 + counter->index, counter->wrap_ns},
            .bias = {biases[0][event].value_or(0), biases[1][event].value_or(0)}};
  }
};

}  // namespace

Result<std::unique_ptr<DirectRegionCounter>> DirectRegionCounter::open(
    std::span<const events::Event> events, const Options& options, RecordWriter& writer,
    os::Processors& processors) {
  if (options.scope != Scope::thread) {
    return Error{Errc::invalid_argument, "the direct engine counts one thread, on one CPU",
                 "open counters on each thread, or use the perf engine"};
  }
  auto pin = Pin::here(processors);
  PERFTALLY_TRY(pin);
  auto access = PmuAccess::open((*pin)->cpu(), processors);
  PERFTALLY_TRY(access);
  PERFTALLY_TRY((*access)->check_rdpmc());
  auto session = Session::open(events, options.event_dir, std::move(*access));
  PERFTALLY_TRY(session);
  for (const unsigned counter : session->counters())
    PERFTALLY_TRY(session->access().check_rdpmc_of(counter));
  return std::unique_ptr<DirectRegionCounter>{
      new DirectRegionCounter{std::move(*pin), std::move(*session), writer}};
}

DirectRegionCounter::DirectRegionCounter(std::shared_ptr<Pin> pin, Session session,
                                         RecordWriter& writer)
    : pin_(std::move(pin)),
      session_(std::move(session)),
      processors_(session_.access().processors()),
      first_word_(writer.words()) {
  writer.grow_to(first_word_ + 1 + session_.counters().size());
  set_reachable(true);
}

std::vector<std::string> DirectRegionCounter::notes() const {
  return {fmt::format("the thread is pinned to CPU {} until the counters are closed", pin_->cpu())};
}

std::shared_ptr<const RegionDecoder> DirectRegionCounter::calibrate(const EmptyRegions& empty) {
  const auto decoder = std::make_shared<DirectRegionDecoder>();
  decoder->first_word = first_word_;
  for (const OpenEvent& event : session_.events()) {
    auto& counter = decoder->counters.emplace_back();
    if (event.place) counter = {*event.place, session_.lap_ns(*event.place)};
  }
  decoder->biases.fill(Biases(decoder->counters.size()));
  decoder->biases = empty.biases(decoder->counters.size(), {}, [&](auto event, const auto& record) {
    return decoder->usage(event, record).usage;
  });
  return decoder;
}

perftally_edge DirectRegionCounter::edges(const perftally_edge& others) {
  sequence_.outer = others;
  const StubPair& ours = perftally_direct_stubs[session_.counters().size()];
  return {.stop_stub = ours.stop,
          .stop_argument = &sequence_,
          .start_stub = ours.start,
          .start_argument = &sequence_};
}

// Another type of core may lack our counters, and rdpmc would fault. So while ours are unreachable
// the stubs read counter 0, which every core has.
void DirectRegionCounter::set_reachable(bool reachable) {
  reachable_ = reachable;
  for (std::size_t index = 0; index < session_.counters().size(); ++index) {
    sequence_.reads[index].operand = reachable_ ? pmu_rdpmc_operand(session_.counters()[index]) : 0;
  }
}

void DirectRegionCounter::before_start(std::uint64_t* /*record*/, bool /*paused*/) {
  // If the program has widened the affinity, the scheduler could take the thread to another type
  // of core in the middle of the region.
  const bool hybrid = (session_.access().layout().traits & PMU_HYBRID) != 0;
  const bool reachable = (!hybrid && on_our_cpu()) || pin_->renew();
  if (reachable != reachable_) set_reachable(reachable);
  switches_before_ = processors_.context_switches();
  for (std::size_t index = 0; index < session_.counters().size(); ++index) {
    before_start_[index] = os::rdpmc(sequence_.reads[index].operand);
  }
}

void DirectRegionCounter::after_stop(std::uint64_t* record) {
  std::uint64_t* const result = record + first_word_;
  auto& status = *reinterpret_cast<ReadStatus*>(result);
  status = {.unread = reachable_ ? 0U : 1U};
  // If the thread migrated, the stop stub read another CPU's counters, while ours kept counting.
  const bool moved = !on_our_cpu();
  if (moved && !pin_->renew()) status.unread = 1;
  if (status.unread != 0) return;

  for (std::size_t index = 0; index < session_.counters().size(); ++index) {
    const ReadSequence::Read& read = sequence_.reads[index];
    const std::uint64_t before = before_start_[index];
    const std::uint64_t after = os::rdpmc(read.operand);
    const std::uint64_t start = before + (read.at_start - low_half(before));
    const std::uint64_t stop = moved ? after : after - (low_half(after) - read.at_stop);
    result[1 + index] = (stop - start) & session_.mask(index);
  }
  const bool left_cpu = moved || processors_.context_switches() != switches_before_;
  status.disturbed = left_cpu ? ~0U : low_half(session_.reprogrammed());
}

}  // namespace perftally::direct
