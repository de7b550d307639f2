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

#include "counting/tally.hpp"
#include "engines/perf/layout.hpp"
#include "os/mapping.hpp"

namespace perftally::counting {

/// What `perftally stat` wants counted.
struct RegionRequest {
  std::string events;
  std::string event_dir;
  Engine engine = Engine::automatic;  ///< Automatic leaves the choice to the program.
};

class RegionTable {
 public:
  /// A region's place in the table.
  using Entry = std::uint64_t;

  static constexpr std::size_t capacity = std::size_t{64} << 20;

  static Result<RegionTable> create(os::Mapping memory, const RegionRequest& request);
  /// Empty when the memory holds no table in this version's layout.
  static std::optional<RegionTable> adopt(os::Mapping memory);

  [[nodiscard]] RegionRequest request() const;
  /// A number for one process, higher than all that were given before.
  std::uint64_t new_owner();

  /// Empty when the table is full.
  std::optional<Entry> find_or_add(std::uint64_t owner, std::string_view name,
                                   const perf::Layout& layout);
  void count_entering(Entry entry);
  /// `inclusive` is empty for a call inside another of the same name, which will include it.
  void count_leaving(Entry entry, std::span<const Tally> inclusive,
                     std::span<const Tally> exclusive);

  /// One result for each name, over the owners from `first` to `last`, averaged over `runs`.
  [[nodiscard]] std::vector<RegionCounts> read(std::uint64_t first, std::uint64_t last,
                                               std::uint64_t runs = 1) const;
  [[nodiscard]] bool overflowed() const;

 private:
  explicit RegionTable(os::Mapping memory) : memory_(std::move(memory)) {}
  std::optional<std::uint64_t> allocate(std::size_t size);

  os::Mapping memory_;
};

}  // namespace perftally::counting
