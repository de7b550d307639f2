// Every event name that a machine answers to.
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
  /// Intel's perfmon tables or Linux's pmu-events tables. Empty: none.
  std::string event_dir;
};

/// One line of `perftally list`.
struct Listing {
  std::string name;
  /// "portable", "hardware", "cache", "software", "tool", "sysfs", "table", "topdown",
  /// "libpfm" or "tracepoint".
  std::string source;
  std::string description;
};

class EventTables;

/// Safe to use from several threads at once.
class Catalog {
 public:
  /// Fails when the event tables cannot be loaded. `machine` must outlive the catalog.
  static Result<Catalog> open(const Machine& machine, const CatalogOptions& options = {});

  /// The events of a list in perf's syntax, in its order. A malformed or unknown name is an error;
  /// a known one that this machine lacks comes back with `unavailable` set.
  [[nodiscard]] Result<std::vector<Event>> resolve(std::string_view list) const;

  /// The one event of that name, if there is one. Much faster than `resolve` when there is none.
  [[nodiscard]] std::optional<Event> find(std::string_view name) const;

  /// The names that contain `pattern` or match it as a glob, in any letter case. Each resolves.
  [[nodiscard]] std::vector<Listing> list(std::string_view pattern = {}) const;

  /// Whether `event_dir` was given.
  [[nodiscard]] bool has_tables() const { return tables_ != nullptr; }

 private:
  explicit Catalog(const Machine& machine) : machine_(&machine) {}
  [[nodiscard]] Result<std::vector<Event>> resolve(std::string_view list, bool suggests) const;

  const Machine* machine_;
  std::shared_ptr<const EventTables> tables_;  ///< Null when none were asked for.
};

}  // namespace perftally::events
