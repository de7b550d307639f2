// The record of a region: the raw words that the engines write down at its two edges.
//
// A record is a RecordHeader, followed by one part for each engine. It is decoded only when the
// user looks at a count, so that starting and stopping stay cheap.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/count.hpp"
#include "os/kernel.hpp"

namespace perftally {

struct [[gnu::may_alias]] RecordHeader {
  std::uint32_t retried;  ///< Not 0 if an edge had to repeat a read.
  std::uint32_t flags;    ///< The bits of the Flags that apply to all events.
  std::uint64_t began;    ///< The clock just before the start edge.
  std::uint64_t ended;    ///< The clock just after the stop edge.
};

/// Whether no read was repeated, and no flag is set.
inline bool has_plain_header(const std::uint64_t* record) { return record[0] == 0; }

/// Where in the record a counter's reads at the two edges lie, in words.
struct ReadOffsets {
  std::size_t start = 0;
  std::size_t stop = 0;
};

/// Marks a word that no stub has filled. No counter and no read(2) gives this result.
inline constexpr std::uint64_t not_read = std::uint64_t{1} << 63;

/// Converts ticks of the TSC or of Arm's counter to nanoseconds, as the perf mmap page prescribes.
/// The default is for a clock that counts nanoseconds already.
struct TickRate {
  std::uint32_t mult = 1;
  std::uint16_t shift = 0;

  [[nodiscard]] std::uint64_t to_ns(std::uint64_t ticks) const {
    __extension__ using Wide = unsigned __int128;
    return static_cast<std::uint64_t>(Wide{ticks} * mult >> (shift % 64));
  }
};

/// The two ways to put edges around code. Each has its own bias.
enum class RegionStyle : std::uint8_t { start_stop, measure };

/// A finished record, for reading.
struct RecordView {
  RecordView(const std::uint64_t* record, TickRate clock, RegionStyle how = RegionStyle::start_stop,
             bool usual_path = true)
      : words(record),
        elapsed_ns(clock.to_ns(header().ended - header().began)),
        style(how),
        as_calibrated(usual_path) {}

  [[nodiscard]] const RecordHeader& header() const {
    return *reinterpret_cast<const RecordHeader*>(words);
  }

  const std::uint64_t* words;
  std::uint64_t elapsed_ns;
  RegionStyle style;
  /// False if more of our instructions ran between the edges than when the bias was measured.
  bool as_calibrated;
};

/// Tells the engines which record to fill, and writes the header of that record. Between regions
/// it points to a spare record, because a stop edge may run when no region is open.
class RecordWriter {
 public:
  explicit RecordWriter(os::Kernel& kernel) : kernel_(&kernel) {}
  RecordWriter(const RecordWriter&) = delete;
  RecordWriter& operator=(const RecordWriter&) = delete;

  /// The size of a record. An engine that is being opened starts its part at the current size.
  [[nodiscard]] std::size_t words() const { return spare_.size(); }
  void grow_to(std::size_t size) {
    spare_.resize(std::max(size, words()));
    current_ = spare_.data();
  }

  /// Call these two before the start edge and after the stop edge.
  void begin(std::uint64_t* record, std::uint64_t time) {
    current_ = record;
    record[0] = 0;  // Clears `retried` and `flags` with one store.
    record[offsetof(RecordHeader, began) / sizeof *record] = time;
  }
  void end(std::uint64_t time) {
    current_[offsetof(RecordHeader, ended) / sizeof *current_] = time;
    current_ = spare_.data();
  }
  void mark_perturbed() {
    reinterpret_cast<RecordHeader*>(current_)->flags |= Flags{Flag::perturbed}.bits();
  }
  /// The record being filled. Stubs keep the address of this pointer.
  [[nodiscard]] std::uint64_t* const& current() const { return current_; }

  /// An engine that knows the rate of the CPU's tick counter calls this to make ticks the clock.
  /// Reading ticks takes a few instructions, whereas reading the system's clock takes fifty.
  void set_tick_rate(std::optional<TickRate> rate) { tick_rate_ = rate; }
  [[nodiscard]] bool uses_ticks() const { return tick_rate_.has_value(); }
  [[nodiscard]] TickRate clock() const { return tick_rate_.value_or(TickRate{}); }
  [[nodiscard]] std::uint64_t now() const { return uses_ticks() ? ticks() : kernel_->now_ns(); }
  static std::uint64_t ticks() {
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    std::uint64_t count = 0;
    asm volatile("mrs %0, cntvct_el0" : "=r"(count));
    return count;
#endif
  }

 private:
  std::vector<std::uint64_t> spare_ = std::vector<std::uint64_t>(sizeof(RecordHeader) / 8);
  std::uint64_t* current_ = spare_.data();
  std::optional<TickRate> tick_rate_;
  os::Kernel* kernel_;
};

}  // namespace perftally
