// The totals of named regions, in memory that `perftally stat` can share with the program.
//
// Sharing memory lets the totals outlive a crash, _exit or SIGKILL of the program. The table only
// grows, takes no lock, and is read with distrust: the program could have scribbled on it.
#pragma once

#include <cstdint>
#include <optional>
#include <perftally/region.hpp>
#include <span>
#include <string>
#include <vector>

#include "counting/regions/table_format.hpp"
#include "counting/regions/table_memory.hpp"
#include "counting/tally.hpp"
#include "engines/perf_event/layout.hpp"

namespace perftally::counting {

/// What `perftally stat` wants counted.
struct RegionRequest {
  std::string events;
  std::string event_dir;
  Engine engine = Engine::automatic;  ///< Automatic leaves the choice to the program.
};

/// The events that one thread's regions count.
struct RegionEvents {
  explicit RegionEvents(std::shared_ptr<const perf_event::Layout> opened);

  std::shared_ptr<const perf_event::Layout> layout;
  std::string text;  ///< As an entry describes them.
};

/// All that a region's edges call is async-signal-safe.
class RegionTable {
 public:
  /// A region's place in the table.
  using Entry = region_format::EntryView;
  /// One process, and the root of the index of its entries.
  struct Owner {
    std::uint64_t number = 0;
    region_format::Word index{0};
  };

  static constexpr std::size_t capacity = std::size_t{2} << 30;
  static constexpr const char* lost_name = "(lost regions)";
  static constexpr const char* lost_reason =
      "there was no room for the totals of these calls, or they ran in a sandbox; fix: use fewer "
      "or shorter region names, raise the limits on memory and file size, or use --engine soft";

  static Result<RegionTable> create(std::unique_ptr<TableMemory> memory,
                                    const RegionRequest& request);
  /// Empty when the memory holds no table in this version's layout.
  static std::optional<RegionTable> adopt(std::unique_ptr<TableMemory> memory);

  [[nodiscard]] RegionRequest request() const;
  /// A number for one process, higher than all that were given before.
  std::uint64_t new_owner();
  /// Whether a process has used named regions since new_owner() gave `owner`, which may be 0.
  [[nodiscard]] bool used_after(std::uint64_t owner) const;

  /// For `stat -D` and `--control`. A new table is on.
  void set_counting(bool on);
  /// Changes whenever counting is turned on or off.
  [[nodiscard]] std::uint32_t switches() const { return header_->switches; }
  static bool is_on(std::uint32_t switches) { return switches % 2 == 0; }

  /// Empty when the table is full.
  std::optional<Entry> find_or_add(Owner& owner, std::string_view name, const RegionEvents& events);
  void count_lost_call();
  [[nodiscard]] bool overflowed() const { return header_->lost_calls != 0; }

  /// A region is `partial` while it has been entered more often than left.
  static void count_entering(const Entry& entry) { ++entry.header->entered; }
  static void count_leaving(const Entry& entry) { ++entry.header->left; }
  /// Each span has a Tally for each event. The inclusive flags go to both counts.
  static void add_counts(const Entry& entry, std::span<const Tally> inclusive,
                         std::span<const Tally> exclusive);
  static void add_flags(const Entry& entry, Flags flags);

  /// One result for each name, over the owners from `first` to `last`.
  /// If calls were lost, all are `partial`, and a last one is named `lost_name` and has no counts.
  [[nodiscard]] std::vector<RegionCounts> read(std::uint64_t first, std::uint64_t last) const;

 private:
  explicit RegionTable(std::unique_ptr<TableMemory> memory);
  std::optional<Entry> add_entry(std::uint64_t owner, std::string_view name,
                                 const RegionEvents& events);

  std::unique_ptr<TableMemory> memory_;
  region_format::Header* header_;
};

}  // namespace perftally::counting
