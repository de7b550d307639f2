// The metadata of a perf.data file: its events, and the machine that recorded them.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <ctime>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace perftally::perfdata {

struct RecordedEvent {
  std::string name;  ///< Derived from the attributes if the file has no name for the event.
  /// Truncated or zero-filled to the size of the struct that perftally was built with.
  perf_event_attr attributes{};
  std::vector<std::uint64_t> ids;  ///< One for each descriptor that the recorder opened.
  std::size_t leader = 0;  ///< The index of its group's leader, or its own index if ungrouped.
};

struct BuildId {
  std::string path;
  std::string bytes;
  bool kernel = false;
};

/// A string is empty if the file does not have that information.
struct Recording {
  std::vector<RecordedEvent> events;
  std::string arch;  ///< As uname gives it.
  std::string host;
  std::string kernel;
  std::string cpu;
  std::string recorder_version;
  std::vector<std::string> command_line;
  std::vector<BuildId> build_ids;
  std::optional<std::time_t> written;  ///< The file's modification time. Empty for a pipe.

  /// Maps ids to indices in `events`. Not a hash table, since a file could make all ids collide.
  std::map<std::uint64_t, std::size_t> event_by_id;

  [[nodiscard]] std::optional<std::size_t> event_with(std::uint64_t id) const {
    const auto found = event_by_id.find(id);
    return found == event_by_id.end() ? std::nullopt : std::optional{found->second};
  }

  /// The clock of the records' times, such as CLOCK_MONOTONIC. Empty for the kernel's own perf
  /// clock, which programs cannot read.
  [[nodiscard]] std::optional<clockid_t> clock() const {
    if (events.empty() || !events.front().attributes.use_clockid) return {};
    return events.front().attributes.clockid;
  }
};

}  // namespace perftally::perfdata
