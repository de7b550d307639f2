// What `stat` or `compare` is asked to count. Nothing changes these options after parsing.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "base/count.hpp"
#include "os/cpu_list.hpp"
#include "results/places.hpp"
#include "translator/abi/geometry.hpp"

namespace perftally::tool {

struct MeasureOptions {
  std::vector<std::string> command;
  std::string events;
  bool default_events = false;  ///< `events` holds the defaults, not the user's choice.
  std::string metrics;          ///< The names of -M.
  std::string event_dir;
  Engine engine = Engine::automatic;
  bool repeatable = false;
  bool by_function = false;
  bool by_function_if_soft = false;  ///< Split by function if the soft engine is used anyway.
  std::string only_in;
  std::optional<translator::Geometry> geometry;
  std::vector<std::string> variables;  ///< From --env: NAME or NAME=VALUE.

  /// If either list is set, the command is not counted: it only sets how long counting lasts.
  std::vector<pid_t> processes;
  std::vector<pid_t> threads;
  bool inherit = true;
  bool per_thread = false;

  /// If any of the next three is set, the command likewise only sets how long counting lasts.
  bool all_cpus = false;
  os::CpuList cpus;
  std::string cgroups;  ///< The list of --for-each-cgroup.
  Grouping grouping = Grouping::all;

  std::optional<std::chrono::milliseconds> interval;
  std::chrono::milliseconds delay{0};  ///< Negative: until --control turns counting on.
  std::optional<std::chrono::milliseconds> timeout;
  std::string control;

  std::size_t runs = 1;  ///< 0: until interrupted.
  std::string input;
  std::string prepare;
  std::string cleanup;

  std::optional<double> per;
  bool saves = false;  ///< The result will be saved, so it must keep its intervals.

  [[nodiscard]] bool attaches() const { return !processes.empty() || !threads.empty(); }
  [[nodiscard]] bool system_wide() const { return all_cpus || !cpus.empty() || !cgroups.empty(); }
  [[nodiscard]] bool counts_command() const { return !attaches() && !system_wide(); }
  /// Whether the translator must know where in the code the counts arise.
  [[nodiscard]] bool splits_code() const { return by_function || !only_in.empty(); }
};

}  // namespace perftally::tool
