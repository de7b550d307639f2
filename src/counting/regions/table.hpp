// The table of named regions' totals, in memory that `perftally stat` can share with the program.
//
// In shared memory the totals survive a crash, _exit or SIGKILL of the program. The table only
// grows, and takes no lock. Readers check all offsets, which the program could have overwritten.
#pragma once

#include <cstdint>
#include <optional>
#include <perftally/region.hpp>
#include <span>
#include <string>
#include <vector>

#include "counting/record_interpreter.hpp"
#include "counting/regions/table_format.hpp"
#include "counting/regions/table_memory.hpp"
#include "counting/regions/usage_numbers.hpp"

namespace perftally::counting {

/// What `perftally stat` wants counted.
struct RegionRequest {
  std::string events;
  std::string event_dir;
  Engine engine = Engine::automatic;  ///< Automatic leaves the choice to the program.
};

/// The events that one thread's regions count.
struct RegionEvents {
  explicit RegionEvents(std::vector<CountedEvent> opened);

  std::vector<CountedEvent> counted;
  std::string text;  ///< Their names and reasons, as a table entry stores them.
};

/// The functions that are called on entering or leaving a region are async-signal-safe.
class RegionTable {
 public:
  /// Totals of one region name in one process. Only the thread that has claimed an entry writes to
  /// it, so no write needs a locked instruction.
  using Entry = region_format::EntryView;
  /// A process that writes to the table, with the root of the index of its entries.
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
  /// Uses an existing table. Empty if the memory holds none in this version's layout.
  static std::optional<RegionTable> adopt(std::unique_ptr<TableMemory> memory);

  [[nodiscard]] RegionRequest request() const;
  /// Returns a number for a new process, higher than all earlier ones.
  std::uint64_t new_owner();
  /// Whether any process has used named regions since new_owner() returned `owner`, which may be 0.
  [[nodiscard]] bool used_after(std::uint64_t owner) const;

  /// Implements `stat -D` and `--control`. Counting is on in a new table.
  void set_counting(bool on);
  /// How often counting has been turned on or off.
  [[nodiscard]] const std::atomic<std::uint32_t>& switches() const { return header_->switches; }
  static bool is_on(std::uint32_t switches) { return switches % 2 == 0; }

  /// Claims an entry of this name that no thread is using, or adds one. Empty if the table is full.
  std::optional<Entry> claim(Owner& owner, std::string_view name, const RegionEvents& events);
  static void release(const Entry& entry);
  void count_lost_call();
  [[nodiscard]] bool overflowed() const { return header_->lost_calls != 0; }

  /// A region is `partial` while it has been entered more often than left.
  [[gnu::always_inline]] static void count_entering(const Entry& entry) {
    increase(entry.header->entered, 1);
  }
  [[gnu::always_inline]] static void count_leaving(const Entry& entry) {
    increase(entry.header->left, 1, std::memory_order_release);
  }
  [[gnu::always_inline]] static void add_numbers(region_format::Totals& totals,
                                                 const UsageNumbers& part) {
    increase(totals.raw, part.raw);
    increase(totals.bias, part.bias);
    increase(totals.enabled_ns, part.enabled_ns);
    increase(totals.running_ns, part.running_ns, std::memory_order_release);
  }
  /// Each span has one element for each event. The flags of `inclusive` apply to both counts.
  static void add_counts(const Entry& entry, std::span<const RegionUsage> inclusive,
                         std::span<const RegionUsage> exclusive);
  static void add_flags(const Entry& entry, Flags flags);

  /// One result for each name, summed over the owners from `first` to `last`. If calls were lost,
  /// all results are `partial`, and an extra result named `lost_name`, without counts, comes last.
  [[nodiscard]] std::vector<RegionCounts> read(std::uint64_t first, std::uint64_t last) const;

 private:
  [[gnu::always_inline]] static void increase(region_format::Word& word, std::uint64_t amount,
                                              std::memory_order order = std::memory_order_relaxed) {
    word.store(word.load(std::memory_order_relaxed) + amount, order);
  }

  explicit RegionTable(std::unique_ptr<TableMemory> memory);
  std::optional<Entry> add_entry(std::uint64_t owner, std::string_view name,
                                 const RegionEvents& events);

  std::unique_ptr<TableMemory> memory_;
  region_format::Header* header_;
};

}  // namespace perftally::counting
