// The interface by which an engine counts regions of the calling program.
//
// The perf, soft and direct engines implement it in engines/NAME/region/, each for its own events.
// counting::RegionMeter combines the one or two engines that a list of events needs.
#pragma once

#include <perftally/edge.h>

#include "engines/counted_event.hpp"
#include "engines/region_bias.hpp"

namespace perftally {

/// Why the soft engine has no count for a region. The region table stores these numbers.
enum class CountGap : std::uint8_t { none, not_attached, went_native };

/// What one event counted in one or more regions. The bias is removed, and the count is scaled,
/// only after all the regions have been added up.
struct RegionUsage {
  Usage usage;
  std::uint64_t bias = 0;
  Flags flags;
  CountGap count_gap = CountGap::none;

  RegionUsage& operator+=(const RegionUsage& other) {
    usage += other.usage;
    bias += other.bias;
    flags |= other.flags;
    count_gap = std::max(count_gap, other.count_gap);
    return *this;
  }
};

/// What an event counted in a plain region: its counter ran all the time, and nothing went wrong.
struct PlainUsage {
  std::uint64_t raw = 0;
  std::uint64_t time_ns = 0;  ///< 0 if the region is not plain.
};

/// A shortcut for RegionDecoder::usage() that decodes one event of a plain region in a few
/// instructions. Callers use it only for a record that has_plain_header() and is `as_calibrated`.
struct PlainDecoder {
  using Function = PlainUsage (*)(const std::uint64_t* record, const PlainDecoder& self);

  [[nodiscard]] PlainUsage operator()(const std::uint64_t* record) const {
    return function(record, *this);
  }
  /// The time of a region for an engine that has no clock of its own. It is never 0.
  [[nodiscard]] std::uint64_t elapsed_ns(const std::uint64_t* record) const {
    return std::max<std::uint64_t>(1, RecordView{record, clock}.elapsed_ns);
  }

  Function function = [](const std::uint64_t*, const PlainDecoder&) { return PlainUsage{}; };
  std::array<std::size_t, 3> places{};  ///< Where in the record the function finds its numbers.
  std::array<std::uint64_t, 2> bias{};  ///< Indexed by RegionStyle.
  Flags flags;                          ///< The flags that every count of the event has.
  TickRate clock;                       ///< The record's clock. The caller sets it.
};

/// Reads one engine's part of a record. It holds no counter open, so results can keep it.
class RegionDecoder {
 public:
  virtual ~RegionDecoder() = default;
  /// `event` is an index into RegionCounter::events().
  [[nodiscard]] virtual RegionUsage usage(std::size_t event, const RecordView& record) const = 0;
  /// By default no region is plain.
  [[nodiscard]] virtual PlainDecoder plain(std::size_t /*event*/) const { return {}; }
  /// The words of the record that the stubs always overwrite, and never with `not_read`.
  [[nodiscard]] virtual std::vector<ReadOffsets> edge_words() const { return {}; }
};

/// One engine's open counters. Each is opened with the RecordWriter that all of them share, and
/// adds its own part to the record. A region then runs before_start(), the start stub, the user's
/// code, the stop stub, and after_stop().
class RegionCounter {
 public:
  RegionCounter() = default;
  RegionCounter(const RegionCounter&) = delete;
  RegionCounter& operator=(const RegionCounter&) = delete;
  virtual ~RegionCounter() = default;

  [[nodiscard]] virtual std::vector<CountedEvent> events() const = 0;
  [[nodiscard]] virtual std::vector<std::string> notes() const { return {}; }
  [[nodiscard]] virtual bool reads_in_user_space() const { return false; }

  /// Returns this engine's stubs. They also call the stubs in `others`, inside or outside their own
  /// reads. The perf engine's stubs call no others, so its edges() must be called first.
  virtual perftally_edge edges(const perftally_edge& others) = 0;
  /// Measures the biases, once, before the first region.
  virtual std::shared_ptr<const RegionDecoder> calibrate(const EmptyRegions& empty) = 0;

  /// False if the stubs do all the work. The next three functions are then not called.
  [[nodiscard]] virtual bool works_outside_edges() const { return true; }
  /// `paused` says that the caller holds a soft::Pause until after the region.
  virtual void before_start(std::uint64_t* record, bool paused) = 0;
  virtual void after_stop(std::uint64_t* record) = 0;
  /// Undoes what before_start() did to the thread. Skipped if the next region begins at once.
  virtual void release_thread() {}

  /// After forget_edges(), has_both_edges() tells whether both stubs have run. A signal handler
  /// with a named region of its own can make a region miss an edge. An engine that has
  /// RegionDecoder::edge_words() does not need these two.
  virtual void forget_edges(std::uint64_t* /*record*/) {}
  [[nodiscard]] virtual bool has_both_edges(const std::uint64_t* /*record*/) const { return true; }
};

}  // namespace perftally
