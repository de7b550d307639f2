#include "engines/perf/region/decoder.hpp"

#include <algorithm>

#include "engines/perf/region/topdown.hpp"

namespace perftally::perf {
namespace {

template <class T>
const T& view(const std::uint64_t* words) {
  return *reinterpret_cast<const T*>(words);
}

bool from_page(const Sample& sample) { return sample.index != 0; }

/// The page's times date from when the thread was last switched in, and it offers no clock.
bool has_stale_times(const Sample& sample) {
  return from_page(sample) && (sample.capabilities & CAP_USER_TIME) == 0;
}

unsigned unused_bits(const Sample& sample) { return (64U - sample.width) % 64U; }

// The kernel preloads a negative value, so this matters from the first read, not only at a wrap.
// On Arm the bits above the width are undefined.
std::uint64_t sign_extended(const Sample& sample) {
  const unsigned shift = unused_bits(sample);
  return static_cast<std::uint64_t>(static_cast<std::int64_t>(sample.result << shift) >> shift);
}

std::uint64_t time_since_page_update(const Sample& sample) {
  if (has_stale_times(sample)) return 0;
  std::uint64_t ticks = sample.ticks;
  if ((sample.capabilities & CAP_USER_TIME_SHORT) != 0) {
    ticks = sample.time_cycles + ((ticks - sample.time_cycles) & sample.time_mask);
  }
  return sample.time_offset + TickRate{sample.time_mult, sample.time_shift}.to_ns(ticks);
}

[[gnu::always_inline]] inline Reading reading_of(const Sample& sample, const std::uint64_t* words,
                                                 const perf_event::ReadFormat& format) {
  if (!from_page(sample)) {
    return format.decode(static_cast<long>(sample.result), words + sample_words);
  }
  const std::uint64_t since = time_since_page_update(sample);
  return {.value = static_cast<std::uint64_t>(sample.offset) + sign_extended(sample),
          .enabled_ns = sample.enabled_ns + since,
          .running_ns = sample.running_ns + since};
}

/// Moves `end` so that the region's times are as good as can be had without the page's clock.
/// The time that the counter missed is always exact; the elapsed time bounds the rest.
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
  const auto& start = view<Sample>(start_words);
  const auto& stop = view<Sample>(stop_words);
  const Reading begin = reading_of(start, start_words, format);
  Reading end = reading_of(stop, stop_words, format);

  if (from_page(start) && from_page(stop) && start.offset == stop.offset) {
    // The kernel has not touched the counter, so the difference holds across any wrap.
    const unsigned shift = unused_bits(stop);
    end.value = begin.value + ((stop.result - start.result) << shift >> shift);
  }
  if (has_stale_times(start) || has_stale_times(stop)) {
    estimate_times(begin, end, has_stale_times(stop), cpu_time_ns);
  }
  Usage usage = usage_between(begin, end, cpu_time_ns);
  // It was counting, so the region was shorter than one tick of the clock.
  const bool counting = usage.raw > 0 || (from_page(start) && from_page(stop));
  if (usage.enabled_ns == 0 && counting) usage.enabled_ns = usage.running_ns = 1;
  return usage;
}

Usage plain_usage(const RegionDecoder& decoder, std::size_t counter, Record record) {
  const RegionDecoder::Place& place = decoder.places[counter];
  return usage_of_counter(record + place.start, record + place.stop,
                          decoder.layout->counters[counter].format,
                          decoder.elapsed_ns(record) * decoder.layout->cpus_covered);
}

TopdownSpan span_of(const RegionDecoder& decoder, std::size_t counter, Record record) {
  const std::size_t leader = decoder.layout->counters[counter].leader;
  return {decoder, leader, record, plain_usage(decoder, decoder.witness.value_or(leader), record)};
}

}  // namespace

std::uint64_t TickRate::to_ns(std::uint64_t ticks) const {
  __extension__ using Wide = unsigned __int128;
  return static_cast<std::uint64_t>(Wide{ticks} * mult >> (shift % 64));
}

Usage RegionDecoder::usage(std::size_t event, Record record,
                           std::optional<pid_t> only_thread) const {
  const auto usage_of = [&](std::size_t counter) {
    if (witness && topdown[counter]) return span_of(*this, counter, record).usage(counter);
    return plain_usage(*this, counter, record);
  };
  return layout->total(event, usage_of, only_thread);
}

bool RegionDecoder::doubts(std::size_t event, Record record) const {
  if (topdown.empty()) return false;
  return std::ranges::any_of(layout->events[event].counters, [&](std::size_t counter) {
    return topdown[counter] && span_of(*this, counter, record).doubtful();
  });
}

bool RegionDecoder::lacks_totals(Record record) const {
  return witness && from_page(view<Sample>(record + places[*witness].stop)) &&
         !span_of(*this, *witness, record).registers_held();
}

bool RegionDecoder::perturbed(Record record) { return view<RecordHeader>(record).perturbed != 0; }

ReadPath RegionDecoder::path(Record record) const {
  if (view<RecordHeader>(record).retried != 0) return ReadPath::irregular;
  std::size_t from_pages = 0;
  for (const std::size_t counter : mapped_counters) {
    from_pages += from_page(view<Sample>(record + places[counter].start)) ? 1 : 0;
    from_pages += from_page(view<Sample>(record + places[counter].stop)) ? 1 : 0;
  }
  if (from_pages == 0) return ReadPath::system_call;
  return from_pages == 2 * mapped_counters.size() ? ReadPath::user_space : ReadPath::irregular;
}

std::uint64_t RegionDecoder::elapsed_ns(Record record) const {
  const auto& header = view<RecordHeader>(record);
  return clock.to_ns(header.ended - header.began);
}

}  // namespace perftally::perf
