#include "perfdata/sample.hpp"

#include <algorithm>
#include <array>

#include "perfdata/field_reader.hpp"
#include "perfdata/layout.hpp"

namespace perftally::perfdata {
namespace {

/// Reads a sample word by word. Past the end it returns zeros and empty spans, and sets overrun().
class WordReader {
 public:
  explicit WordReader(std::span<const std::uint64_t> body)
      : next_(body.data()), end_(body.data() + body.size()) {}
  /// Byte-swaps all words of a big-endian `body`. Narrower fields are corrected as they are read.
  static WordReader byte_swapping(std::span<std::uint64_t> body) {
    swap_bytes(body);
    WordReader words{body};
    words.swapped_ = body;
    return words;
  }

  [[nodiscard]] bool overrun() const { return overrun_; }
  [[nodiscard]] const std::uint64_t* position() const { return next_; }

  std::span<const std::uint64_t> take(std::uint64_t count, std::uint64_t width = 1) {
    const auto left = static_cast<std::uint64_t>(end_ - next_);
    if (count > left || count * width > left) {
      overrun_ = true;
      next_ = end_;
      return {};
    }
    const std::span taken{next_, count * width};
    next_ += taken.size();
    return taken;
  }
  std::uint64_t word() {
    if (next_ != end_) return *next_++;
    overrun_ = true;
    return 0;
  }
  /// Reads two 32-bit numbers, and returns the first in the lower half.
  std::uint64_t halves() { return swapped_.empty() ? word() : std::rotl(word(), 32); }
  std::span<const std::byte> bytes(std::uint64_t size) {
    const auto words = take(size / 8 + (size % 8 != 0 ? 1 : 0));
    swap_bytes(if_swapped(words));
    return std::as_bytes(words).first(std::min<std::uint64_t>(size, words.size_bytes()));
  }
  /// A writable view of `words` if the sample was byte-swapped, and otherwise an empty span.
  [[nodiscard]] std::span<std::uint64_t> if_swapped(std::span<const std::uint64_t> words) const {
    if (swapped_.empty() || words.empty()) return {};
    return swapped_.subspan(static_cast<std::size_t>(words.data() - swapped_.data()), words.size());
  }

 private:
  static void swap_bytes(std::span<std::uint64_t> words) {
    for (std::uint64_t& word : words) word = __builtin_bswap64(word);
  }

  const std::uint64_t* next_;
  const std::uint64_t* end_;
  std::span<std::uint64_t> swapped_;
  bool overrun_ = false;
};

GroupCounts take_counts(std::uint64_t format, WordReader& words) {
  GroupCounts counts;
  const bool group = (format & PERF_FORMAT_GROUP) != 0;
  const bool has_id = (format & PERF_FORMAT_ID) != 0;
  const std::uint64_t* first = words.position();
  const std::uint64_t size_or_value = words.word();
  if (format & PERF_FORMAT_TOTAL_TIME_ENABLED) counts.enabled_ns = words.word();
  if (format & PERF_FORMAT_TOTAL_TIME_RUNNING) counts.running_ns = words.word();
  const std::size_t extras = (has_id ? 1U : 0U) + ((format & format_lost) != 0 ? 1U : 0U);
  if (group) {
    counts.stride = 1 + extras;
    counts.id_at = has_id ? 1 : 0;
    counts.words = words.take(size_or_value, counts.stride);
    counts.size = counts.words.size() / counts.stride;
    return counts;
  }
  // Without PERF_FORMAT_GROUP, the times come between the value and the id.
  counts.id_at = has_id ? static_cast<std::size_t>(words.position() - first) : 0;
  words.take(extras);
  counts.words = {first, words.position()};
  counts.stride = counts.words.size();
  counts.size = 1;
  return counts;
}

Registers take_registers(std::uint64_t mask, WordReader& words) {
  const std::uint64_t abi = words.word();
  if (abi == PERF_SAMPLE_REGS_ABI_NONE) return {};
  return {abi, mask, words.take(static_cast<std::uint64_t>(std::popcount(mask)))};
}

std::span<const Branch> take_branches(std::uint64_t branch_type, WordReader& words) {
  const std::uint64_t count = words.word();
  if (branch_type & branch_hardware_index) words.word();
  const auto entries = words.take(count, 3);
  const std::span<std::uint64_t> swapped = words.if_swapped(entries);
  for (std::size_t flags = 2; flags < swapped.size(); flags += 3) {
    static constexpr std::array widths{1, 1, 1, 1, 16, 4, 2, 4, 3};
    swapped[flags] = mirror_bit_fields(swapped[flags], widths);
  }
  if (branch_type & branch_counters) words.take(count);
  return {reinterpret_cast<const Branch*>(entries.data()), entries.size() / 3};
}

/// The size is 32 bits wide, and the bytes follow it without padding.
std::span<const std::byte> take_raw(WordReader& words) {
  const std::uint64_t size = WordReader{words}.halves() & UINT32_MAX;
  const auto bytes = words.bytes(4 + size);
  return bytes.empty() ? bytes : bytes.subspan(4);
}

std::span<const std::byte> take_stack(WordReader& words) {
  const std::uint64_t size = words.word();
  if (size == 0) return {};
  const auto stack = words.bytes(size);
  return stack.first(std::min<std::uint64_t>(words.word(), stack.size()));
}

void take_fixed_fields(const perf_event_attr& attributes, WordReader& words, Sample& sample) {
  const auto field = [&](std::uint64_t bit, std::uint64_t otherwise = 0) {
    return sample.has(bit) ? words.word() : otherwise;
  };
  field(PERF_SAMPLE_IDENTIFIER);
  sample.ip = field(PERF_SAMPLE_IP);
  const std::uint64_t task = sample.has(PERF_SAMPLE_TID) ? words.halves() : UINT64_MAX;
  sample.pid = static_cast<std::int32_t>(task);
  sample.tid = static_cast<std::int32_t>(task >> 32);
  sample.time_ns = field(PERF_SAMPLE_TIME);
  sample.address = field(PERF_SAMPLE_ADDR);
  field(PERF_SAMPLE_ID);
  field(PERF_SAMPLE_STREAM_ID);
  sample.cpu = sample.has(PERF_SAMPLE_CPU) ? static_cast<std::uint32_t>(words.halves()) : 0;
  const bool fixed_period = attributes.freq == 0 && attributes.sample_period != 0;
  sample.period = field(PERF_SAMPLE_PERIOD, fixed_period ? attributes.sample_period : 1);
}

Result<void> decode(const perf_event_attr& attributes, std::uint16_t misc, WordReader words,
                    Sample& sample) {
  static_assert(std::endian::native == std::endian::little);
  using Bytes = std::span<const std::byte>;
  sample.fields = attributes.sample_type;
  sample.misc = misc;
  // perf keeps precise_ip when it falls back to a clock, which has no skid.
  sample.precise_event = attributes.precise_ip != 0 && attributes.type != PERF_TYPE_SOFTWARE;
  take_fixed_fields(attributes, words, sample);
  sample.counts =
      sample.has(PERF_SAMPLE_READ) ? take_counts(attributes.read_format, words) : GroupCounts{};
  sample.call_chain = words.take(sample.has(PERF_SAMPLE_CALLCHAIN) ? words.word() : 0);
  sample.raw = sample.has(PERF_SAMPLE_RAW) ? take_raw(words) : Bytes{};
  sample.branches = sample.has(PERF_SAMPLE_BRANCH_STACK)
                        ? take_branches(attributes.branch_sample_type, words)
                        : std::span<const Branch>{};
  sample.user_at_interrupt = sample.has(PERF_SAMPLE_REGS_USER)
                                 ? take_registers(attributes.sample_regs_user, words)
                                 : Registers{};
  sample.user_stack = sample.has(PERF_SAMPLE_STACK_USER) ? take_stack(words) : Bytes{};
  sample.latency = sample.has(PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT) ? words.word() : 0;
  if (!sample.has(PERF_SAMPLE_WEIGHT)) sample.latency &= UINT32_MAX;
  sample.data_source = sample.has(PERF_SAMPLE_DATA_SRC) ? words.word() : 0;
  if (sample.has(PERF_SAMPLE_TRANSACTION)) words.word();
  sample.at_sample = sample.has(PERF_SAMPLE_REGS_INTR)
                         ? take_registers(attributes.sample_regs_intr, words)
                         : Registers{};
  for (const std::uint64_t unused : {PERF_SAMPLE_PHYS_ADDR, PERF_SAMPLE_CGROUP,
                                     PERF_SAMPLE_DATA_PAGE_SIZE, PERF_SAMPLE_CODE_PAGE_SIZE}) {
    if (sample.has(unused)) words.word();
  }
  if (sample.has(PERF_SAMPLE_AUX)) words.bytes(words.word());
  if (!words.overrun()) return {};
  return Error{Errc::invalid_argument, "a sample is too short for its fields"};
}

}  // namespace

Result<void> decode_sample(const perf_event_attr& attributes, std::uint16_t misc,
                           std::span<const std::uint64_t> body, Sample& sample) {
  return decode(attributes, misc, WordReader{body}, sample);
}

Result<void> decode_big_endian_sample(const perf_event_attr& attributes, std::uint16_t misc,
                                      std::span<std::uint64_t> body, Sample& sample) {
  return decode(attributes, misc, WordReader::byte_swapping(body), sample);
}

}  // namespace perftally::perfdata
