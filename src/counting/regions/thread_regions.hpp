// Keeps track of the named regions of one thread.
//
// A segment is the time from one entry or exit of any named region to the next. At each entry and
// exit we stop the counters, add the finished segment to the innermost region, and start them
// again. This bookkeeping lies between segments, so no region counts it.
#pragma once

#include <memory_resource>
#include <unordered_map>

#include "counting/region_meter.hpp"
#include "counting/regions/open_calls.hpp"
#include "counting/regions/segment_sum.hpp"
#include "counting/regions/setup.hpp"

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

 private:
  struct NameTotals {
    std::optional<RegionTable::Entry> entry;  ///< Empty in `lost_`.
    std::size_t open_calls = 0;
    // The counts that have not been added to the entry yet.
    SegmentSum::Snapshot inclusive_since;
    std::pmr::vector<RegionUsage> exclusive;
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

  NameTotals new_name(const std::optional<RegionTable::Entry>& entry);
  NameTotals& find_name(std::string_view name);
  void count_entering(const std::optional<RegionTable::Entry>& entry);
  [[nodiscard]] std::optional<RegionUsage> unusable_segment() const;
  bool add_to_table(Call& open_call, Flags flags);
  void finish(Call& call, Flags flags = {});

  ProcessTotals& totals_;
  RegionTable& table_ = *totals_.table;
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
  SegmentSum sum_{event_count_, &memory_};
  std::vector<RegionUsage> inclusive_ = std::vector<RegionUsage>(event_count_);

  std::vector<std::uint64_t> record_;
  std::uint32_t switches_at_start_ = 0;
  std::atomic<bool> interrupted_{false};

  std::uint64_t last_serial_;
  std::size_t unowned_open_;            ///< Open unowned calls, including those inherited by fork.
  NameTotals* last_unowned_ = nullptr;  ///< The unowned call that ended last.
};

}  // namespace perftally::counting
