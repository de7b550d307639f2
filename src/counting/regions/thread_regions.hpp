// Named regions on one thread.
//
// Entering or leaving a region stops the counters, books the stretch that has just ended to the
// innermost region, and starts them again. So the bookkeeping lies between stretches, in no region.
#pragma once

#include <memory_resource>
#include <unordered_map>

#include "counting/recorder.hpp"
#include "counting/regions/open_calls.hpp"
#include "counting/regions/setup.hpp"
#include "counting/regions/stretch_sum.hpp"

namespace perftally::counting {

/// A thread calls stop(), then begins and ends calls, and then runs the edge that start() gives.
/// Once it is constructed nothing calls malloc, so that a signal handler may use regions.
class ThreadRegions {
 public:
  /// How a call was begun.
  struct Origin {
    /// For a call that no object stands for, as in C: the caller's stack pointer. Else null.
    const void* stack = nullptr;
    Flags flags;  ///< For the stretches on both sides of the edge.
  };

  /// What a forked child must know, since it will see the ends of its parent's calls.
  struct Past {
    std::uint64_t last_serial = 0;
    std::size_t unowned_open = 0;
  };

  ThreadRegions(RegionSetup& setup, const Past& past);

  [[nodiscard]] Past past() const { return {last_serial_, unowned_open_}; }
  [[nodiscard]] bool forked() const;

  void stop(Flags flags = {});
  const perftally_edge* start();

  /// Returns the call's serial.
  std::uint64_t begin(std::string_view name, const Origin& origin);
  /// Does nothing if that call is not open.
  void end(std::uint64_t serial, bool on_another_thread);
  /// Ends the innermost call that no object stands for.
  void end_innermost(const void* stack);

  /// For a signal handler that has interrupted any of the above: its region is flagged `partial`.
  void skip(std::string_view name);

 private:
  struct Name {
    std::optional<RegionTable::Entry> entry;  ///< Empty for all names that found no room.
    std::size_t open_calls = 0;
    // What has not been added to the entry yet.
    StretchSum::Moment inclusive_since;
    std::pmr::vector<Tally> exclusive;
  };
  struct Call {
    Name* name = nullptr;
    std::uint64_t serial = 0;
    Origin origin;
    std::uint32_t switches = 0;  ///< The table's, at its beginning.
    bool ended = false;
    /// A call inside this one whose end may have been meant for this one. See end_innermost().
    Name* suspect = nullptr;
    const void* suspects_stack = nullptr;
  };

  /// Takes whole pages from the kernel.
  class Pages final : public std::pmr::memory_resource {
    void* do_allocate(std::size_t size, std::size_t alignment) override;
    void do_deallocate(void* start, std::size_t size, std::size_t alignment) override;
    [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
      return this == &other;
    }
  };

  Name new_name(const std::optional<RegionTable::Entry>& entry);
  Name& find_name(std::string_view name);
  void count_entering(const std::optional<RegionTable::Entry>& entry);
  Tally tally_of_stretch(std::size_t event, bool on_time) const;
  bool book(Call& open_call, Flags flags);
  void finish(Call& call, Flags flags = {});

  ProcessTotals& totals_;
  RegionTable& table_ = *totals_.table;
  pid_t process_ = getpid();
  Result<std::unique_ptr<Recorder>> opened_;
  Recorder* recorder_ = opened_ ? opened_->get() : nullptr;
  std::shared_ptr<const Interpreter> interpreter_;
  RegionEvents events_;
  std::size_t event_count_ = events_.layout->events.size();

  Pages pages_;
  std::pmr::monotonic_buffer_resource memory_{16000, &pages_};
  std::pmr::unordered_map<std::string_view, Name> names_{&memory_};
  Name lost_ = new_name(std::nullopt);
  OpenCalls<Call> calls_{&memory_};
  StretchSum sum_{event_count_, &memory_};
  std::vector<Tally> inclusive_ = std::vector<Tally>(event_count_);

  std::vector<std::uint64_t> record_;
  std::uint32_t switches_at_start_ = 0;
  std::atomic<bool> interrupted_{false};

  std::uint64_t last_serial_;
  // Of the calls that no object stands for:
  std::size_t unowned_open_;      ///< Those that were open at a fork included.
  Name* last_unowned_ = nullptr;  ///< The one that ended last.
};

}  // namespace perftally::counting
