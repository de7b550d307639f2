// Runs `perftally record`: samples a command, running tasks or whole CPUs into a perf.data file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "measure/options.hpp"
#include "profile/sampling/request.hpp"

namespace perftally::tool {

struct RecordOptions {
  sampling::SamplingRequest request;
  /// The command or targets to sample, and the delay, control channel and timeout.
  MeasureOptions run;
  std::string output = "perf.data";
};

struct RecordSummary {
  struct Event {
    std::string name;
    std::uint64_t period = 0;
    std::uint64_t frequency = 0;  ///< If this and `period` are 0, the event is only counted.
    bool is_clock = false;
    std::string mechanism;  ///< "PEBS", "IBS" or "".
  };

  std::vector<Event> events;
  std::uint64_t elapsed_ns = 0;
  std::uint64_t samples = 0;
  std::uint64_t exact_samples = 0;
  std::uint64_t lost = 0;
  std::uint64_t bytes = 0;
  std::optional<int> command_status;
  std::vector<std::string> notes;
};

/// There can be both a summary and an error, as when the disk filled up.
struct RecordOutcome {
  std::optional<RecordSummary> report;
  std::optional<Error> error;
  int exit_status = 0;
  bool told_to_stop = false;  ///< By a signal or --timeout.
  bool stopped_from_keyboard = false;
};

RecordOutcome record(const RecordOptions& options);

std::string summary(const RecordSummary& report, const std::string& path);

}  // namespace perftally::tool
