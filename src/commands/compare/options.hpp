// The options of `perftally compare`, and the parsing of their values.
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

/// Describes a problem with the input of `compare`, for use as an error, a warning or a doubt.
inline Error objection(std::string cause, std::string fix) {
  return {Errc::invalid_argument, std::move(cause), std::move(fix)};
}

/// Something that is compared: one event, in the whole program or in one named region.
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

/// From --fail-above: by how many percent a quantity may rise.
struct Limit {
  Quantity quantity;
  double percent = 0;
};

/// Parses "[REGION/]EVENT=PERCENT". Both names may contain slashes.
Result<Limit> parse_limit(std::string_view text);

/// Splits an event list, as given to -e, into names. This machine need not know the events.
std::vector<std::string> listed_events(std::string_view list);
/// Whether the list has the event, in exactly this spelling.
bool lists_event(std::string_view list, const std::string& event);

struct CompareOptions {
  std::vector<std::string> operands;  ///< The baseline comes first.
  std::string events;                 ///< If empty: a saved result's events, or the default ones.
  std::string event_dir;
  Engine engine = Engine::automatic;
  // If the next two are not given, commands take them from the first saved result.
  std::string only_in;
  std::optional<translator::Geometry> geometry;
  std::vector<Limit> limits;
  bool time = false;  ///< --time was given. times_runs() says whether runs are timed.

  std::size_t warmups = 1;
  std::size_t runs = 0;  ///< 0: as many as the noise calls for, up to `most_runs`.
  std::size_t most_runs = 40;

  std::string input;
  std::vector<std::string> variables;
  bool show_output = false;
  // Each of these lists is empty, or has one entry for all commands, or one for each command.
  std::vector<std::string> directories;
  std::vector<std::string> prepare;
  std::vector<std::string> cleanup;

  /// Null if the quantity has no limit.
  [[nodiscard]] const Limit* limit_on(const Quantity& quantity) const;
  /// A limit on the wall time implies --time.
  [[nodiscard]] bool times_runs() const {
    return time || limit_on({.event = std::string{wall_time}}) != nullptr;
  }
};

}  // namespace perftally::tool
