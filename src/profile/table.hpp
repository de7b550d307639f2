// Groups samples into the rows of a table: by code location, by thread or CPU, or by several keys.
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

/// Samples that are equal in all of these keys share a row. The order is that of the columns.
using GroupKeys = std::vector<GroupKey>;

inline bool has(const GroupKeys& keys, GroupKey key) {
  return std::ranges::find(keys, key) != keys.end();
}

std::string_view name_of(GroupKey key);

/// Parses a comma-separated list of key names: ours, or those of `perf report --sort`.
Result<GroupKeys> parse_keys(std::string_view list);

/// A row's "place" is its location in the code. Only the fields that the keys need are set.
struct RowPlace {
  const Module* module = nullptr;
  const Function* function = nullptr;
  bool inlined = false;
  std::uint64_t offset = 0;
  std::string_view file;  ///< Empty without debug information.
  std::uint32_t line = 0;
};

/// A sample's "owner" is its thread and CPU. In a row, only the fields for the keys are meaningful.
struct SampleOwner {
  std::int32_t pid = -1;
  std::int32_t tid = -1;
  const std::string* name = nullptr;  ///< In a row, the thread's or process's last name.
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
  SampleTotals total;  ///< The samples with this place anywhere in their stack, each counted once.
  /// When grouping by function: `self` split by innermost inlined function, heaviest first. As in
  /// perf, `self` counts towards the containing function, so an inlined function has only a total.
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

  /// Whether add() uses its `owner` argument.
  [[nodiscard]] bool needs_owner() const { return by_owner_; }
  /// `stack` starts at the sample's own site.
  void add(std::span<const StackEntry> stack, const SampleOwner& owner, std::uint64_t weight);
  ProfileTable finish(bool with_callers, RowOrder order) &&;

 private:
  struct Cell {
    std::uint64_t last_sample = 0;  ///< Makes a recursive function count once per sample.
    SampleTotals total;
    SampleTotals self;
    std::uint32_t owner = 0;
    std::uint32_t place = 0;
  };

  std::uint32_t owner_id(const SampleOwner& owner);
  std::uint32_t place_id(const CodeSite& site, const Frame& frame);
  /// The ids of a site's places, one for each frame. The first gets the site's `self` samples.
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
  /// Each InlinedPart, with the index in `cells_` of the cell that it belongs to.
  std::vector<std::pair<std::uint32_t, InlinedPart>> parts_;
};

}  // namespace perftally::profile
