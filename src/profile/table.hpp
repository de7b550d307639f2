// Samples grouped by where they fell, and by whose they were.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <tuple>
#include <vector>

#include "base/result.hpp"
#include "profile/accumulators.hpp"
#include "profile/symbols/symbolizer.hpp"

namespace perftally::profile {

enum class GroupKey { function, module, line, file, address, thread, process, command, cpu };

/// Samples that agree in all of these share a row. The order is that of the columns.
using GroupKeys = std::vector<GroupKey>;

inline bool has(const GroupKeys& keys, GroupKey key) {
  return std::ranges::find(keys, key) != keys.end();
}

std::string_view name_of(GroupKey key);

/// A comma-separated list of our words, or of those of `perf report --sort`.
Result<GroupKeys> parse_keys(std::string_view list);

/// As much of a place in the code as the keys tell apart.
struct RowPlace {
  const Module* module = nullptr;
  const Function* function = nullptr;
  bool inlined = false;
  std::uint64_t offset = 0;
  std::string_view file;  ///< Empty without debug information.
  std::uint32_t line = 0;
};

/// Whose a sample is. Only the fields that the keys name hold for all of a row.
struct SampleOwner {
  std::int32_t pid = -1;
  std::int32_t tid = -1;
  const std::string* name = nullptr;  ///< A thread's or a process's is the last that it had.
  const std::string* process_name = nullptr;
  std::optional<std::uint32_t> cpu;
};

struct InlinedPart {
  const Function* function = nullptr;
  SampleTotals self;
};

struct ProfileRow {
  RowPlace place;
  SampleOwner owner;
  SampleTotals self;
  SampleTotals total;  ///< Samples that have the place anywhere in their stack, each counted once.
  /// By function: `self` split by the innermost inlined function, heaviest first. As in perf,
  /// `self` goes to the function that the machine ran, so an inlined one's row has only a total.
  std::vector<InlinedPart> inlined;
};

struct ProfileTable {
  GroupKeys keys;
  bool has_totals = false;
  std::vector<ProfileRow> rows;  ///< Heaviest first.
};

enum class RowOrder { by_self, by_total };

class ProfileTableBuilder {
 public:
  explicit ProfileTableBuilder(GroupKeys keys);

  /// Whether add() looks at its `owner`.
  [[nodiscard]] bool needs_owner() const { return by_owner_; }
  /// `stack` has the sample's own site first.
  void add(std::span<const StackEntry> stack, const SampleOwner& owner, std::uint64_t weight);
  ProfileTable finish(bool with_callers, RowOrder order) &&;

 private:
  struct Cell {
    std::uint64_t last_sample = 0;  ///< So that recursion counts once.
    SampleTotals total;
    SampleTotals self;
    std::uint32_t owner = 0;
    std::uint32_t place = 0;
  };

  std::uint32_t owner_id(const SampleOwner& owner);
  std::uint32_t place_id(const CodeSite& site, const Frame& frame);
  /// The one that gets the site's own samples comes first.
  std::span<const std::uint32_t> places_of(const CodeSite& site);
  std::uint32_t cell_of(std::uint32_t owner, std::uint32_t place);

  GroupKeys keys_;
  bool by_owner_;
  bool by_place_;
  bool by_source_;
  bool splits_inlined_;
  std::uint64_t samples_ = 0;

  std::map<std::tuple<std::int32_t, std::int32_t, const std::string*, std::int64_t>, std::uint32_t>
      owner_ids_;
  std::vector<SampleOwner> owners_;
  using PlaceKey = std::tuple<const void*, std::uint64_t, std::uint32_t, std::string_view,
                              std::string_view, bool>;
  std::map<PlaceKey, std::uint32_t> place_ids_;
  std::vector<RowPlace> places_;
  SiteCache site_places_;
  PairIndex cell_ids_;
  std::vector<Cell> cells_;
  PairIndex part_ids_;
  std::vector<std::pair<std::uint32_t, InlinedPart>> parts_;  ///< Each with its cell.
};

}  // namespace perftally::profile
