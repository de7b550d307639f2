// Samples grouped by where they fell, and by whose they were.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "profile/keys.hpp"
#include "profile/pair_index.hpp"
#include "profile/site_cache.hpp"
#include "profile/symbols/symbolizer.hpp"
#include "profile/tally.hpp"

namespace perftally::profile {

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
struct Owner {
  std::int32_t pid = -1;
  std::int32_t tid = -1;
  const std::string* name = nullptr;  ///< A thread's or a process's is the last that it had.
  const std::string* process_name = nullptr;
  std::optional<std::uint32_t> cpu;
};

struct InlinedPart {
  const Function* function = nullptr;
  Tally self;
};

struct Row {
  RowPlace place;
  Owner owner;
  Tally self;
  Tally total;  ///< Samples that have the place anywhere in their stack, each counted once.
  /// By function: `self` split by the innermost inlined function, heaviest first. As in perf,
  /// `self` goes to the function that the machine ran, so an inlined one's row has only a total.
  std::vector<InlinedPart> inlined;
};

struct Table {
  Keys keys;
  bool has_totals = false;
  std::vector<Row> rows;  ///< Heaviest first.
};

enum class Order { by_self, by_total };

class TableBuilder {
 public:
  explicit TableBuilder(Keys keys);

  /// Whether add() looks at its `owner`.
  [[nodiscard]] bool needs_owner() const { return by_owner_; }
  /// `stack` has the sample's own site first.
  void add(std::span<const Symbolizer::Call> stack, const Owner& owner, std::uint64_t weight);
  Table finish(bool with_callers, Order order) &&;

 private:
  struct Cell {
    std::uint64_t last_sample = 0;  ///< So that recursion counts once.
    Tally total;
    Tally self;
    std::uint32_t owner = 0;
    std::uint32_t place = 0;
  };

  std::uint32_t owner_id(const Owner& owner);
  std::uint32_t place_id(const Site& site, const Frame& frame);
  /// The one that gets the site's own samples comes first.
  std::span<const std::uint32_t> places_of(const Site& site);
  std::uint32_t cell_of(std::uint32_t owner, std::uint32_t place);

  Keys keys_;
  bool by_owner_;
  bool by_place_;
  bool by_source_;
  bool splits_inlined_;
  std::uint64_t samples_ = 0;

  std::map<std::tuple<std::int32_t, std::int32_t, const std::string*, std::int64_t>, std::uint32_t>
      owner_ids_;
  std::vector<Owner> owners_;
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
