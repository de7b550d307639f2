// What `perftally compare` is asked to do.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/count.hpp"
#include "base/result.hpp"
#include "translator/abi/geometry.hpp"

namespace perftally::tool {

/// The name of the row that --time adds.
inline constexpr std::string_view wall_time = "wall-time";

/// An event, of the whole program or of a named region.
struct Quantity {
  std::optional<std::string> region;
  std::string event;

  [[nodiscard]] std::string name() const { return region ? *region + '/' + event : event; }
  friend bool operator==(const Quantity&, const Quantity&) = default;
};

struct QuantityHash {
  std::size_t operator()(const Quantity& quantity) const {
    return 31 * std::hash<std::optional<std::string>>{}(quantity.region) +
           std::hash<std::string>{}(quantity.event);
  }
};

struct Limit {
  Quantity quantity;
  double percent = 0;
};

/// Of "[REGION/]EVENT=PERCENT". Both names may hold slashes.
Result<Limit> parse_limit(std::string_view text);

/// The names in a list such as that of -e. They need not mean anything on this machine.
std::vector<std::string> listed_events(std::string_view list);
/// Whether it has the event, spelled just so.
bool lists_event(std::string_view list, const std::string& event);

struct CompareOptions {
  std::vector<std::string> operands;  ///< The baseline first.
  std::string events;                 ///< Empty: those of the saved results, or the usual ones.
  std::string event_dir;
  Engine engine = Engine::automatic;
  std::string only_in;  ///< Without these two, commands take those of the first saved result.
  std::optional<translator::Geometry> geometry;
  std::vector<Limit> limits;
  bool time = false;

  std::size_t warmups = 1;
  std::size_t runs = 0;  ///< 0: as many as the noise calls for, up to `most_runs`.
  std::size_t most_runs = 40;

  std::string input;
  std::vector<std::string> variables;
  bool show_output = false;
  // Each has none, one for all commands, or one for each.
  std::vector<std::string> directories;
  std::vector<std::string> prepare;
  std::vector<std::string> cleanup;

  [[nodiscard]] const Limit* limit_on(const Quantity& quantity) const;
};

}  // namespace perftally::tool
