// What a perf.data file says about itself: its events, and the machine that recorded them.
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
  std::string name;  ///< Made up from the attributes where the file has none.
  /// Cut or filled with zeros to the size that we were built with.
  perf_event_attr attributes{};
  std::vector<std::uint64_t> ids;  ///< One for each descriptor that the recorder opened.
  std::size_t leader = 0;          ///< Its group's, as an index; its own if it is in none.
};

struct BuildId {
  std::string path;
  std::string bytes;
  bool kernel = false;
};

/// Texts are empty where the file does not say.
struct Recording {
  std::vector<RecordedEvent> events;
  std::string arch;  ///< As uname gives it.
  std::string host;
  std::string kernel;
  std::string cpu;
  std::string recorder_version;
  std::vector<std::string> command_line;
  std::vector<BuildId> build_ids;
  std::optional<std::time_t> written;  ///< When its file last changed. A pipe has no such time.

  /// Indexes into `events`, filled in by the reader. Not hashed: a file could make all ids collide.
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
