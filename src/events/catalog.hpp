// The entry point for event names: turns the text of -e into Events for one machine, and lists the
// names that the machine knows.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "events/event.hpp"
#include "events/machine/machine.hpp"

namespace perftally::events {

struct CatalogOptions {
  /// The directory of Intel's perfmon tables or Linux's pmu-events tables. May be empty.
  std::string event_dir;
};

/// One line of `perftally list`.
struct Listing {
  std::string name;
  /// Where the name comes from: "portable", "hardware", "cache", "software", "tool", "sysfs",
  /// "table", "topdown", "libpfm" or "tracepoint".
  std::string source;
  std::string description;
};

class EventTables;

/// Safe to use from several threads at once.
class Catalog {
 public:
  /// Fails when the event tables cannot be loaded. `machine` must outlive the catalog.
  static Result<Catalog> open(const Machine& machine, const CatalogOptions& options = {});

  /// Resolves a list in perf's syntax, keeping its order. A malformed or unknown name is an error.
  /// A known event that this machine cannot count is returned with `unavailable` set.
  [[nodiscard]] Result<std::vector<Event>> resolve(std::string_view list) const {
    return resolve(list, true);
  }

  /// Resolves a single name. For an unknown name this is much faster than resolve(), which searches
  /// for suggestions.
  [[nodiscard]] std::optional<Event> find(std::string_view name) const;

  /// The names that contain `pattern` or match it as a glob, ignoring case.
  [[nodiscard]] std::vector<Listing> list(std::string_view pattern = {}) const;

  [[nodiscard]] bool has_tables() const { return tables_ != nullptr; }

 private:
  explicit Catalog(const Machine& machine) : machine_(&machine) {}
  [[nodiscard]] Result<std::vector<Event>> resolve(std::string_view list, bool suggests) const;

  const Machine* machine_;
  std::shared_ptr<const EventTables> tables_;  ///< Null without `event_dir`.
};

}  // namespace perftally::events
