#include "engines/perf/region/decoder.hpp"

#include <algorithm>

#include "engines/perf/region/page_reads.hpp"
#include "engines/perf/region/topdown.hpp"

namespace perftally::perf {
namespace {

bool from_page(const RawRead& raw) { return raw.index != 0; }

/// Without `cap_user_time`, the mmap page's times date from when the thread was last switched in.
bool has_stale_times(const RawRead& raw) {
  return from_page(raw) && (raw.capabilities & CAP_USER_TIME) == 0;
}

// The kernel preloads the counter with a negative value, so even the first read needs sign
// extension. On Arm the bits above the counter's width are undefined.
std::uint64_t sign_extended(const RawRead& raw) {
  const unsigned shift = raw.unused_bits();
  return static_cast<std::uint64_t>(static_cast<std::int64_t>(raw.result << shift) >> shift);
}

std::uint64_t time_since_page_update(const RawRead& raw) {
  if (has_stale_times(raw)) return 0;
  std::uint64_t ticks = raw.ticks;
  if ((raw.capabilities & CAP_USER_TIME_SHORT) != 0) {
    ticks = raw.time_cycles + ((ticks - raw.time_cycles) & raw.time_mask);
  }
  return raw.time_offset + TickRate{raw.time_mult, raw.time_shift}.to_ns(ticks);
}

[[gnu::always_inline]] inline Reading reading_of(const RawRead& raw, const std::uint64_t* words,
                                                 const perf_event::ReadFormat& format) {
  if (!from_page(raw)) {
    return format.decode(static_cast<long>(raw.result), words + raw_read_words);
  }
  const std::uint64_t since = time_since_page_update(raw);
  return {.value = static_cast<std::uint64_t>(raw.offset) + sign_extended(raw),
          .enabled_ns = raw.enabled_ns + since,
          .running_ns = raw.running_ns + since};
}

/// Adjusts the times of `end` when the page has no clock. The time for which the counter was
/// descheduled is still exact, and the elapsed time is an upper bound for the rest.
void estimate_times(const Reading& begin, Reading& end, bool end_is_stale,
                    std::uint64_t elapsed_ns) {
  const std::uint64_t missed =
      (end.enabled_ns - end.running_ns) - (begin.enabled_ns - begin.running_ns);
  const std::uint64_t at_most = end_is_stale ? elapsed_ns : end.enabled_ns - begin.enabled_ns;
  const std::uint64_t enabled = std::max(std::min(at_most, elapsed_ns), missed);
  end.enabled_ns = begin.enabled_ns + enabled;
  end.running_ns = begin.running_ns + enabled - missed;
}

Usage usage_of_counter(const std::uint64_t* start_words, const std::uint64_t* stop_words,
                       const perf_event::ReadFormat& format, std::uint64_t cpu_time_ns) {
  const auto& start = read_at(start_words);
  const auto& stop = read_at(stop_words);
  const Reading begin = reading_of(start, start_words, format);
  Reading end = reading_of(stop, stop_words, format);

  if (from_page(start) && from_page(stop) && start.offset == stop.offset) {
    // The kernel has not touched the counter, so the difference holds across any wrap.
    end.value = begin.value + stop.distance(start.result, stop.result);
  }
  if (has_stale_times(start) || has_stale_times(stop)) {
    estimate_times(begin, end, has_stale_times(stop), cpu_time_ns);
  }
  Usage usage = usage_between(begin, end, cpu_time_ns);
  // If it counted but shows no time, the region was shorter than one tick of the clock.
  const bool counting = usage.raw > 0 || (from_page(start) && from_page(stop));
  if (usage.enabled_ns == 0 && counting) usage.enabled_ns = usage.running_ns = 1;
  return usage;
}

Usage counter_usage(const PerfRegionDecoder& decoder, std::size_t counter,
                    const RecordView& record) {
  const ReadOffsets& where = decoder.offsets[counter];
  return usage_of_counter(record.words + where.start, record.words + where.stop,
                          decoder.layout->counters[counter].format,
                          record.elapsed_ns * decoder.layout->cpus_covered);
}

TopdownReading topdown_reading(const PerfRegionDecoder& decoder, std::size_t counter,
                               const RecordView& record) {
  const std::size_t leader = decoder.layout->counters[counter].leader;
  return {decoder, leader, record,
          counter_usage(decoder, decoder.reference.value_or(leader), record)};
}

[[gnu::noinline]] bool has_imprecise_shares(const PerfRegionDecoder& decoder, std::size_t event,
                                            const RecordView& record) {
  return std::ranges::any_of(decoder.layout->events[event].counters, [&](std::size_t counter) {
    return decoder.topdown[counter] && topdown_reading(decoder, counter, record).is_imprecise();
  });
}

/// `places[2]` is the position of the event's value in what read(2) returns.
PlainUsage plain_from_system_call(const std::uint64_t* record, const PlainDecoder& self) {
  const std::uint64_t* const start = record + self.places[0];
  const std::uint64_t* const stop = record + self.places[1];
  // The kernel returns all of the data, or 0, or an error.
  const auto failed = [](const std::uint64_t* read) { return static_cast<long>(*read) <= 0; };
  if (failed(start) || failed(stop)) return {};
  const auto difference = [&](std::size_t word) {
    return stop[raw_read_words + word] - start[raw_read_words + word];
  };
  const std::uint64_t enabled_ns = difference(perf_event::ReadFormat::enabled_at);
  if (enabled_ns != difference(perf_event::ReadFormat::running_at) ||
      enabled_ns >= longest_plain_ns)
    return {};
  const std::uint64_t raw = difference(self.places[2]);
  return static_cast<std::int64_t>(raw) >= 0 ? PlainUsage{raw, enabled_ns} : PlainUsage{};
}

}  // namespace

PlainUsage plain_from_page(const std::uint64_t* record, const PlainDecoder& self) {
  const PageReads reads{record + self.places[0], record + self.places[1]};
  if (!reads.page_held()) [[unlikely]]
    return {};
  if (!reads.has_clock() && reads.raw() < highest_plain_count)
    return {reads.raw(), self.elapsed_ns(record)};
  return reads.has_clock() && reads.is_short() ? PlainUsage{reads.raw(), reads.time_ns()}
                                               : PlainUsage{};
}

PlainDecoder PerfRegionDecoder::plain(std::size_t event) const {
  const std::vector<std::size_t>& counters = layout->events[event].counters;
  if (counters.size() != 1 || !topdown.empty()) return {};
  const std::size_t counter = counters.front();
  const bool mapped = std::ranges::count(mapped_counters, counter) != 0;
  // The bias of such an event depends on how the mapped counters were read.
  if (!mapped && !mapped_counters.empty()) return {};

  const BiasesByStyle& biases = mapped ? user_space_biases : system_call_biases;
  const auto bias = [&](RegionStyle style) {
    return biases[static_cast<std::size_t>(style)][event];
  };
  if (!bias(RegionStyle::start_stop) || (calibrated_measure && !bias(RegionStyle::measure)))
    return {};
  return {
      .function = mapped ? plain_from_page : plain_from_system_call,
      .places = {offsets[counter].start, offsets[counter].stop,
                 layout->counters[counter].format.value_at},
      .bias = {bias(RegionStyle::start_stop).value_or(0), bias(RegionStyle::measure).value_or(0)}};
}

Usage PerfRegionDecoder::raw_usage(std::size_t event, const RecordView& record,
                                   std::optional<pid_t> only_thread) const {
  const auto usage_of = [&](std::size_t counter) {
    if (reference && topdown[counter])
      return topdown_reading(*this, counter, record).usage(counter);
    return counter_usage(*this, counter, record);
  };
  return layout->total(event, usage_of, only_thread);
}

RegionUsage PerfRegionDecoder::usage(std::size_t event, const RecordView& record) const {
  RegionUsage result{.usage = raw_usage(event, record)};
  if (result.usage.running_ns == 0) {
    // With no enabled time either, the event was not multiplexed out: someone has disabled it.
    if (result.usage.enabled_ns == 0) result.flags |= Flag::partial;
    return result;
  }
  // An irregular path gets the smaller bias, so that none of the user's work is removed.
  const ReadPath how = path(record);
  const auto& biases = how == ReadPath::system_call ? system_call_biases : user_space_biases;
  const auto& bias = biases[static_cast<std::size_t>(record.style)][event];
  result.bias = bias.value_or(0);
  const bool regular = record.as_calibrated && how != ReadPath::irregular;
  if (!bias || (!regular && result.bias > 0) ||
      (!topdown.empty() && has_imprecise_shares(*this, event, record)))
    result.flags |= Flag::disturbed;
  return result;
}

bool PerfRegionDecoder::lacks_totals(const RecordView& record) const {
  return reference && from_page(read_at(record.words, offsets[*reference].stop)) &&
         !topdown_reading(*this, *reference, record).registers_held();
}

ReadPath PerfRegionDecoder::path(const RecordView& record) const {
  if (record.header().retried != 0) return ReadPath::irregular;
  std::size_t from_pages = 0;
  for (const std::size_t counter : mapped_counters) {
    from_pages += from_page(read_at(record.words, offsets[counter].start)) ? 1 : 0;
    from_pages += from_page(read_at(record.words, offsets[counter].stop)) ? 1 : 0;
  }
  if (from_pages == 0) return ReadPath::system_call;
  return from_pages == 2 * mapped_counters.size() ? ReadPath::user_space : ReadPath::irregular;
}

}  // namespace perftally::perf
