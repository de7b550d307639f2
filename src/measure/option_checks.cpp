#include "measure/option_checks.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "engines/soft/events.hpp"
#include "os/process_info.hpp"

namespace perftally::tool {
namespace {

struct Rule {
  bool broken;
  const char* cause;
  const char* fix;
};

Result<void> enforce(std::initializer_list<Rule> rules) {
  for (const Rule& rule : rules) {
    if (rule.broken) return Error{Errc::invalid_argument, rule.cause, rule.fix};
  }
  return {};
}

Result<void> check_counting_by_cpu(const MeasureOptions& options) {
  const bool wide = options.system_wide();
  const bool launches = !options.command.empty();
  return enforce({
      {!wide && options.grouping != Grouping::all,
       "-A, --per-core and --per-socket split the counts of whole CPUs", "add -a or -C CPUS"},
      {wide && options.attaches(), "-p and -t exclude -a, -C and --for-each-cgroup",
       "count either those tasks, or CPUs and cgroups"},
      {wide && options.engine == Engine::soft,
       "the soft engine counts only a program that it launches, not CPUs or cgroups",
       "use --engine perf or bpf"},
      {wide && options.engine == Engine::direct,
       "the direct engine counts one command on one CPU, not with -a, -C or --for-each-cgroup",
       "use --engine perf or bpf; to choose the command's CPU, put taskset before perftally"},
      {wide && options.per_thread, "--per-thread cannot split the counts of CPUs or cgroups",
       "drop it, or name the processes with -p"},
      {wide && !options.inherit, "--no-inherit means nothing when CPUs or cgroups are counted",
       "drop --no-inherit"},
      {options.engine == Engine::bpf && options.per_thread,
       "the bpf engine counts its tasks together, and cannot tell them apart for --per-thread",
       "drop --per-thread, or use --engine perf"},
      {wide && !launches && options.repeatable, "--repeatable has no command to control",
       "drop --repeatable"},
      {wide && !launches && options.runs != 1 && !options.timeout,
       "-r cannot tell when a run without a command ends", "add --timeout MS, or a command"},
  });
}

Result<void> check_combination(const MeasureOptions& options) {
  const bool repeats = options.runs != 1;
  const bool launches = !options.command.empty();
  const bool splits_command = options.per_thread && !options.attaches();
  const bool direct = options.engine == Engine::direct;
  return enforce({
      {!launches && options.counts_command(), "there is nothing to count",
       "name a command, as in `perftally stat -- ls`, a process with -p, or all CPUs with -a"},
      {!options.processes.empty() && !options.threads.empty(), "-p and -t exclude each other",
       "list all the threads with -t"},
      {direct && options.attaches(),
       "the direct engine counts one CPU, and cannot follow a running process with -p or -t",
       "launch it as the command, or use --engine perf"},
      {direct && options.per_thread,
       "the direct engine counts one CPU, and cannot tell threads apart for --per-thread",
       "drop --per-thread, or use --engine perf"},
      {direct && !options.inherit,
       "the direct engine counts one CPU, and cannot leave out children for --no-inherit",
       "drop --no-inherit, or use --engine perf"},
      {!launches && !options.input.empty(), "--input has no command to feed", "drop --input"},
      {options.repeatable && options.attaches(),
       "--repeatable cannot control a process that already runs", "launch it as the command"},
      {!options.repeatable && !options.variables.empty(),
       "--env is for --repeatable: without that, the command gets every variable",
       "add --repeatable, or set the variable in the shell"},
      {repeats && !launches && !options.timeout, "-r cannot tell when a run of -p or -t ends",
       "add --timeout MS"},
      {repeats && options.interval, "-r and -I exclude each other", "drop one of them"},
      {repeats && options.per_thread, "-r cannot match the threads of one run with the next's",
       "drop -r or --per-thread"},
      {splits_command && !options.inherit, "--no-inherit leaves one thread for --per-thread",
       "drop one of them"},
      {options.delay.count() < 0 && options.control.empty(), "-D -1 would never start counting",
       "add --control fifo:CTL, and send `enable` to it"},
  });
}

Result<void> check_soft_flags(const MeasureOptions& options) {
  const bool other_engine = options.engine != Engine::automatic && options.engine != Engine::soft;
  PERFTALLY_TRY(enforce({
      {options.geometry && (other_engine || !options.counts_command()),
       "--geometry is for the soft engine's models, and so for a command that it launches",
       "drop --geometry to count with the CPU's own caches"},
  }));
  if (!options.splits_code()) return {};
  const std::string flag = options.by_function ? "--by function" : "--only-in";
  const std::string launches =
      flag + " counts only a command that it launches, not -p, -t, CPUs or cgroups";
  const std::string exclusive = flag + " and --per-thread exclude each other";
  return enforce({
      {other_engine, "only the soft engine counts by function",
       "drop --engine, or sample with `perftally record`"},
      {!options.counts_command(), launches.c_str(),
       "launch the program as the command, or sample with `perftally record`"},
      {options.per_thread, exclusive.c_str(), "drop one of them"},
  });
}

Result<void> check_targets(const MeasureOptions& options) {
  const bool processes = options.threads.empty();
  for (const pid_t id : processes ? options.processes : options.threads) {
    if (os::thread_status({}, id)) continue;
    return Error{Errc::not_found,
                 fmt::format("there is no {} {}", processes ? "process" : "thread", id),
                 processes ? "look it up with `pgrep NAME`" : "look it up with `ps -L -p PID`"};
  }
  return {};
}

Result<void> check_input(const MeasureOptions& options) {
  const char* path = options.input.c_str();
  struct stat status {};
  if (options.input.empty()) return {};
  if (stat(path, &status) != 0 || access(path, R_OK) != 0) {
    const int cause = errno;
    if (cause == ENOENT && !options.prepare.empty()) return {};  // --prepare may make it.
    return system_error(cause, fmt::format("--input: cannot read {}", path),
                        "name a readable file");
  }
  if (S_ISDIR(status.st_mode)) {
    return Error{Errc::invalid_argument, fmt::format("--input: {} is a directory", path),
                 "name a file"};
  }
  if (options.runs != 1 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))) {
    return Error{Errc::invalid_argument,
                 fmt::format("--input: {} is a pipe, which the first run would drain", path),
                 "save its contents in a file, and name that"};
  }
  return {};
}

}  // namespace

Result<void> check(const MeasureOptions& options) {
  PERFTALLY_TRY(check_soft_flags(options));
  PERFTALLY_TRY(check_counting_by_cpu(options));
  PERFTALLY_TRY(check_combination(options));
  PERFTALLY_TRY(check_targets(options));
  return check_input(options);
}

Result<void> check_events(const MeasureOptions& options, std::span<const events::Event> events) {
  if (options.splits_code() && !soft::counts_any(events)) {
    return Error{Errc::invalid_argument,
                 options.by_function ? "--by function splits none of these events"
                                     : "--only-in counts none of these events",
                 "add instructions, branches, conditional-branches, loads, stores or atomics"};
  }
  if (options.geometry && soft::models_of(events) == 0) {
    return Error{Errc::invalid_argument, "--geometry bears on none of these events",
                 "add -e l1d-misses,llc-misses,dtlb-misses,branch-misses"};
  }
  const auto unconfined = std::ranges::find_if(events, soft::stays_with_kernel);
  if (!options.only_in.empty() && unconfined != events.end()) {
    return Error{Errc::invalid_argument,
                 fmt::format("--only-in cannot confine {} to a function", unconfined->name),
                 "drop that event, or put a named region around the call"};
  }
  return {};
}

}  // namespace perftally::tool
