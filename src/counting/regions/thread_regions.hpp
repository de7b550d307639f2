// Keeps track of the named regions of one thread.
//
// A segment is the time from one entry or exit of any named region to the next. At each entry and
// exit we stop the counters, add the finished segment to the innermost region, and start them
// again. This bookkeeping lies between segments, so no region counts it. A region's inclusive count
// is the difference between two values of the sum of all segments, in whatever order regions end.
#pragma once

#include <array>
#include <memory_resource>
#include <unordered_map>

#include "counting/region_meter.hpp"
#include "counting/regions/open_calls.hpp"
#include "counting/regions/segment_flaws.hpp"
#include "counting/regions/setup.hpp"
#include "engines/perf/region/page_reads.hpp"

namespace perftally::counting {

/// At each entry or exit, the thread calls stop(), then begin() or end(), and then runs the edge
/// that start() returns. Only the constructor calls malloc, so a signal handler may use regions.
class ThreadRegions {
 public:
  /// How a call was begun.
  struct CallOrigin {
    /// The caller's stack pointer if the call is unowned (see regions.hpp), and otherwise null.
    const void* stack = nullptr;
    Flags flags;  ///< Added to the segments before and after the call's edges.
  };

  /// What a forked child takes over, because it will see the ends of calls that its parent began.
  struct Inherited {
    std::uint64_t last_serial = 0;
    std::size_t unowned_open = 0;
  };

  ThreadRegions(RegionSetup& setup, const Inherited& inherited);
  ThreadRegions(const ThreadRegions&) = delete;
  ThreadRegions& operator=(const ThreadRegions&) = delete;
  ~ThreadRegions();

  [[nodiscard]] Inherited inherited() const { return {last_serial_, unowned_open_}; }
  [[nodiscard]] bool forked() const;

  void stop(Flags flags = {});
  const perftally_edge* start();

  /// Begins a call of a region, and returns the call's serial number.
  std::uint64_t begin(std::string_view name, const CallOrigin& origin);
  /// Ends a call. Does nothing if that call is not open.
  void end(std::uint64_t serial, bool on_another_thread);
  /// Ends the innermost unowned call.
  void end_innermost(const void* stack);

  /// Called instead of begin() in a signal handler that has interrupted one of the functions above.
  /// The handler's region is not counted, and is flagged `partial`.
  void skip(std::string_view name);

  // The quick paths, in quick_edges.hpp, each replace stop(), begin() or end(), and start(). They
  // call no function. If anything is unusual they return null, and have changed nothing.
  [[nodiscard]] bool has_quick_paths() const { return all_from_pages_; }
  const perftally_edge* enter_quickly(std::string_view name, const void* stack);
  const perftally_edge* leave_quickly(std::uint64_t serial);
  const perftally_edge* leave_innermost_quickly(const void* stack);
  /// The serial of the call that was begun last.
  [[nodiscard]] std::uint64_t last_serial() const { return last_serial_; }

 private:
  struct EventSum {
    UsageNumbers sum;  ///< Of all segments.
    PlainDecoder decoder;
    // For the quick paths: where the event lies in `record_`, and what they have decoded.
    perf::PageReads reads;
    PlainUsage segment;
  };
  /// The counts of one name and one event that have not been added to the table yet.
  struct Pending {
    UsageNumbers sum_at_entry;
    UsageNumbers exclusive;
    SegmentFlaws::Flaw exclusive_flaw;
  };
  struct NameTotals {
    std::optional<RegionTable::Entry> entry;  ///< Empty in `lost_`.
    std::string_view name;                    ///< Points into the entry.
    std::size_t open_calls = 0;
    std::uint64_t flaws_at_entry = 0;  ///< SegmentFlaws::now() that goes with `sum_at_entry`.
    std::pmr::vector<Pending> pending;
  };
  struct Call {
    NameTotals* name = nullptr;
    std::uint64_t serial = 0;
    CallOrigin origin;
    std::uint32_t switches = 0;  ///< RegionTable::switches() when the call began.
    bool ended = false;
    /// An inner call that was ended by an end perhaps meant for this call. See end_innermost().
    NameTotals* suspect = nullptr;
    const void* suspects_stack = nullptr;
  };

  /// Allocates with mmap, which unlike malloc is safe in a signal handler.
  class PageResource final : public std::pmr::memory_resource {
    void* do_allocate(std::size_t size, std::size_t alignment) override;
    void do_deallocate(void* start, std::size_t size, std::size_t alignment) override;
    [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
      return this == &other;
    }
  };

  NameTotals new_name(const std::optional<RegionTable::Entry>& entry, std::string_view name = {});
  NameTotals*& recent_name(std::string_view name);
  NameTotals& find_name(std::string_view name);
  void count_entering(const std::optional<RegionTable::Entry>& entry);
  void mark_entry(NameTotals& name) const;
  void push_call(NameTotals& name, const CallOrigin& origin, std::uint32_t switches);

  [[nodiscard]] bool has_both_edges() const;
  [[nodiscard]] std::optional<RegionUsage> unusable_segment() const;
  void add_segment(Flags flags, bool as_calibrated);
  bool add_to_table(Call& open_call, Flags flags);
  void finish(Call& call, Flags flags = {});

  [[nodiscard]] bool is_quick() const;
  bool decode_quickly();
  bool stop_quickly();
  const perftally_edge* start_quickly();
  const perftally_edge* finish_quickly();

  ProcessTotals& totals_;
  RegionTable& table_ = *totals_.table;
  const std::atomic<std::uint32_t>& switches_ = table_.switches();
  pid_t process_ = getpid();
  Result<std::unique_ptr<RegionMeter>> opened_;
  RegionMeter* meter_ = opened_ ? opened_->get() : nullptr;
  RegionEvents events_;
  std::size_t event_count_ = events_.counted.size();

  PageResource pages_;
  std::pmr::monotonic_buffer_resource memory_{16000, &pages_};
  std::pmr::unordered_map<std::string_view, NameTotals> names_{&memory_};
  NameTotals lost_ = new_name(std::nullopt);  ///< Stands for all names that found no room.
  OpenCalls<Call> calls_{&memory_};
  SegmentFlaws flaws_{&memory_};
  std::vector<EventSum> sums_ = std::vector<EventSum>(event_count_);
  std::vector<RegionUsage> inclusive_ = std::vector<RegionUsage>(event_count_);
  std::vector<RegionUsage> exclusive_ = std::vector<RegionUsage>(event_count_);

  std::vector<std::uint64_t> record_;
  std::vector<ReadOffsets> edge_words_;
  bool all_from_pages_ = false;  ///< The quick paths can decode every event.
  /// The top of the thread's stack of edges if the quick paths may be used, and otherwise null.
  const perftally_edge* quick_top_ = nullptr;
  std::uint32_t switches_at_start_ = 0;
  std::atomic<bool> interrupted_{false};

  std::uint64_t last_serial_;
  std::size_t unowned_open_;            ///< Open unowned calls, including those inherited by fork.
  NameTotals* last_unowned_ = nullptr;  ///< The unowned call that ended last.

  /// A cache for `names_`, indexed by the address of the name, which is usually a literal.
  std::array<NameTotals*, 256> recent_names_{};
};

[[gnu::always_inline]] inline ThreadRegions::NameTotals*& ThreadRegions::recent_name(
    std::string_view name) {
  const auto address = reinterpret_cast<std::uintptr_t>(name.data());
  return recent_names_[(address ^ address >> 8) % recent_names_.size()];
}

[[gnu::always_inline]] inline void ThreadRegions::mark_entry(NameTotals& name) const {
  name.flaws_at_entry = flaws_.now();
  Pending* pending = name.pending.data();
  for (const EventSum& event : sums_) pending++->sum_at_entry = event.sum;
}

[[gnu::always_inline]] inline void ThreadRegions::push_call(NameTotals& name,
                                                            const CallOrigin& origin,
                                                            std::uint32_t switches) {
  calls_.push({.name = &name, .serial = ++last_serial_, .origin = origin, .switches = switches});
  if (name.open_calls++ == 0) mark_entry(name);
  if (origin.stack != nullptr) ++unowned_open_;
}

}  // namespace perftally::counting
