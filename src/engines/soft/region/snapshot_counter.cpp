#include "engines/soft/region/snapshot_counter.hpp"

#include <sys/single_threaded.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "engines/soft/events.hpp"
#include "engines/soft/region/stub_layout.h"
#include "engines/soft/region/stubs.hpp"

namespace perftally::soft {
namespace {

using translator::Snapshot;

struct [[gnu::may_alias]] SnapshotRecord {
  RecordHeader header;
  Snapshot at_start;
  Snapshot at_stop;
};

static_assert(offsetof(SnapshotRecord, at_start) == RECORD_AT_START);
static_assert(offsetof(SnapshotRecord, at_stop) == RECORD_AT_STOP);
static_assert(offsetof(SnapshotArguments, kind) == SNAPSHOT_ARGUMENTS_HEADER);

const SnapshotRecord& snapshots_in(const std::uint64_t* record) {
  return *reinterpret_cast<const SnapshotRecord*>(record);
}

struct SnapshotDecoder final : RegionDecoder {
  std::vector<translator::Event> indices;
  BiasesByStyle biases{};

  [[nodiscard]] RegionUsage usage(std::size_t event, const RecordView& record) const override {
    const auto& [header, start, stop] = snapshots_in(record.words);
    if (start.kind != Snapshot::served || stop.kind != Snapshot::served)
      return {.count_gap = CountGap::went_native};
    const std::uint64_t time_ns = std::max<std::uint64_t>(1, record.elapsed_ns);
    const std::uint64_t count = stop.counts[indices[event]] - start.counts[indices[event]];
    RegionUsage result{.usage = {count, time_ns, time_ns},
                       .bias = biases[static_cast<std::size_t>(record.style)][event].value_or(0)};
    if (start.work_elsewhere != stop.work_elsewhere) result.flags |= Flag::partial;
    if (!record.as_calibrated) result.flags |= Flag::perturbed;
    return result;
  }

  /// The place is the event's index in the translator.
  static PlainUsage plain_usage(const std::uint64_t* record, const PlainDecoder& self) {
    const auto& [header, start, stop] = snapshots_in(record);
    if (start.kind != Snapshot::served || stop.kind != Snapshot::served ||
        start.work_elsewhere != stop.work_elsewhere)
      return {};
    const auto count =
        static_cast<std::int64_t>(stop.counts[self.places[0]] - start.counts[self.places[0]]);
    return count >= 0 ? PlainUsage{static_cast<std::uint64_t>(count), self.elapsed_ns(record)}
                      : PlainUsage{};
  }

  [[nodiscard]] PlainDecoder plain(std::size_t event) const override {
    return {.function = plain_usage,
            .places = {indices[event]},
            .bias = {biases[0][event].value_or(0), biases[1][event].value_or(0)}};
  }
};

bool ticks_are_steady() {
#ifdef __x86_64__
  constexpr unsigned power_management = 0x8000'0007;
  constexpr unsigned invariant_tsc = 1 << 8;
  unsigned unused = 0;
  unsigned features = 0;
  return __get_cpuid(power_management, &unused, &unused, &unused, &features) != 0 &&
         (features & invariant_tsc) != 0;
#else
  return false;
#endif
}

struct ClockReading {
  std::uint64_t ticks;
  std::uint64_t ns;
};

/// Takes the tightest of a few tries, since the thread may be preempted between the two clocks.
ClockReading read_both_clocks(const RecordWriter& writer) {
  ClockReading best{};
  std::uint64_t least_gap = ~std::uint64_t{0};
  for (int tries = 0; tries < 4; ++tries) {
    const std::uint64_t before = RecordWriter::ticks();
    const std::uint64_t ns = writer.now();
    const std::uint64_t gap = RecordWriter::ticks() - before;
    if (gap < least_gap) best = {before + gap / 2, ns}, least_gap = gap;
  }
  return best;
}

/// Waits until the rate is known to about 0.1%. Empty if the clock does not advance as it should.
std::optional<TickRate> tick_rate_since(ClockReading first, const RecordWriter& writer) {
  constexpr std::uint64_t enough_ticks = 300'000;
  constexpr std::uint16_t shift = 28;
  while (RecordWriter::ticks() - first.ticks < enough_ticks) continue;
  const ClockReading last = read_both_clocks(writer);
  const double ns_per_tick =
      static_cast<double>(last.ns - first.ns) / static_cast<double>(last.ticks - first.ticks);
  if (ns_per_tick < 0.05 || ns_per_tick > 10) return std::nullopt;
  return TickRate{static_cast<std::uint32_t>(ns_per_tick * (1 << shift)), shift};
}

}  // namespace

std::unique_ptr<SnapshotCounter> SnapshotCounter::open(std::span<const events::Event> events,
                                                       RecordWriter& writer) {
  using translator::ClientRequest;
  const ClientRequest answer = send(ClientRequest::nothing);
  if (answer.launched == 0 || answer.served_size <= offsetof(ClientRequest, exact_events) ||
      models_of(events) != 0 || writer.words() * sizeof(std::uint64_t) != sizeof(RecordHeader))
    return nullptr;
  std::unique_ptr<SnapshotCounter> counter{new SnapshotCounter{writer}};
  for (const events::Event& event : events) {
    counter->events_.push_back(counted(event));
    counter->indices_.push_back(tally_index(event).value());
  }
  writer.grow_to(sizeof(SnapshotRecord) / sizeof(std::uint64_t));
  ClientRequest first_read{.kind = ClientRequest::read_thread,
                           .single_threaded = &__libc_single_threaded,
                           .exact_events = 0};
  perftally_soft_send(&first_read);
  return counter;
}

perftally_edge SnapshotCounter::edges(const perftally_edge& /*others*/) {
  return {.stop_stub = perftally_soft_snapshot_stop_stub,
          .stop_argument = &arguments_,
          .start_stub = perftally_soft_snapshot_start_stub,
          .start_argument = &arguments_};
}

std::shared_ptr<const RegionDecoder> SnapshotCounter::calibrate(const EmptyRegions& empty) {
  const ClockReading before = read_both_clocks(writer_);
  const auto decoder = std::make_shared<SnapshotDecoder>();
  decoder->indices = indices_;
  decoder->biases.fill(Biases(events_.size()));
  // All empty regions count the same, unless a signal handler adds to one.
  decoder->biases = empty.biases(events_.size(), {.samples = 5, .take_minimum = true},
                                 [&](std::size_t event, const RecordView& record) {
                                   return decoder->usage(event, record).usage;
                                 });
  for (const translator::Event index : indices_) arguments_.exact_events |= 1U << index;
  if (ticks_are_steady()) writer_.set_tick_rate(tick_rate_since(before, writer_));
  return decoder;
}

void SnapshotCounter::forget_edges(std::uint64_t* record) {
  auto& snapshots = *reinterpret_cast<SnapshotRecord*>(record);
  snapshots.at_start.kind = snapshots.at_stop.kind = Snapshot::not_sent;
}

bool SnapshotCounter::has_both_edges(const std::uint64_t* record) const {
  const auto& [header, start, stop] = snapshots_in(record);
  return stop.kind != Snapshot::not_sent && stop.kind <= start.kind;
}

}  // namespace perftally::soft
