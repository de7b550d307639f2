// What `perftally stat` is asked to count.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "base/count.hpp"

namespace perftally::run {

struct StatOptions {
  std::vector<std::string> command;
  std::string events;
  std::string metrics;  ///< Those asked for by name. Their events are among `events`.
  std::string event_dir;
  Engine engine = Engine::automatic;
  bool repeatable = false;
  std::vector<std::string> variables;  ///< Those of --env: NAME or NAME=VALUE.

  /// With either of these, the command is not counted: it only says for how long to count.
  std::vector<pid_t> processes;
  std::vector<pid_t> threads;
  bool inherit = true;
  bool per_thread = false;

  std::optional<std::chrono::milliseconds> interval;
  std::chrono::milliseconds delay{0};  ///< Negative: until --control says so.
  std::optional<std::chrono::milliseconds> timeout;
  std::string control;

  std::size_t runs = 1;  ///< 0: until interrupted.
  std::string input;
  std::string prepare;
  std::string cleanup;

  std::optional<double> per;
  bool keep_intervals = false;

  [[nodiscard]] bool attaches() const { return !processes.empty() || !threads.empty(); }
};

}  // namespace perftally::run
