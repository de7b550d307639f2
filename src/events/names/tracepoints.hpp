// Finds the kernel's tracepoints in tracefs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "events/event.hpp"

namespace perftally::events {

class Tracepoints {
 public:
  /// Fails if tracefs is not mounted or not readable.
  static Result<Tracepoints> open(const Machine& machine);

  /// "system:name" of each tracepoint whose system and name match these globs.
  [[nodiscard]] std::vector<std::string> names(std::string_view system = "*",
                                               std::string_view name = "*") const;
  /// `name` is one of names().
  [[nodiscard]] Result<Event> event(std::string_view name) const;

 private:
  Tracepoints(const os::FileTree& files, std::string_view root) : files_(&files), root_(root) {}

  const os::FileTree* files_;
  std::string_view root_;
};

bool is_glob(std::string_view pattern);
/// Ignores letter case.
bool matches_glob(std::string_view pattern, std::string_view text);

}  // namespace perftally::events
