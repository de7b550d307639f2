#include "cli/event_flags.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "base/text.hpp"
#include "engines/assign/assign.hpp"
#include "engines/soft/geometry.hpp"
#include "metrics/selection.hpp"
#include "os/process_info.hpp"

namespace perftally::tool {

CliFlag EventFlags::events_flag() {
  return {'e', "event", "EVENTS", "what to count, in perf's syntax; see `perftally list`",
          append_list(events)};
}

CliFlag EventFlags::metrics_flag() {
  return {'M', "metrics", "METRICS", "count what these metrics need, such as ipc or topdown",
          append_list(metrics)};
}

CliFlag EventFlags::event_dir_flag() {
  return {0, "event-dir", "DIR", "load Intel's or Linux's JSON event tables", store(event_dir)};
}

CliFlag EventFlags::cpuid_flag() {
  return {0, "cpuid", "DUMP", "for the CPU of a `cpuid -r` dump, not this one", store(cpuid)};
}

std::string EventFlags::asked_or_default(std::string_view clock) const {
  if (!events.empty() || !metrics.empty()) return events;
  return std::string{clock} +
         ",context-switches,cpu-migrations,page-faults,"
         "cycles,instructions,branches,branch-misses";
}

Result<std::string> EventFlags::event_list(std::string_view clock) const {
  if (metrics.empty()) return asked_or_default(clock);
  const auto described = machine();
  PERFTALLY_TRY(described);
  const auto planned = metrics::plan_measurement(
      {events, metrics, event_dir, {.system_wide = true}, clock}, *described);
  PERFTALLY_TRY(planned);
  return planned->events;
}

Result<events::Machine> EventFlags::machine() const {
  return cpuid.empty() ? events::Machine::host() : events::Machine::from_cpuid_dump(cpuid);
}

CliFlag engine_flag(Engine& engine, const char* help) {
  return {0, "engine", "NAME", help, store_parsed(engine, parse_engine)};
}

CliFlag geometry_flag(std::optional<translator::Geometry>& geometry) {
  return {0, "geometry", "LIST", "shape the miss models, as in l1d=48K:12:64,llc=2M",
          store_parsed(geometry, [&geometry](const std::string& text) {
            return soft::parse_geometry(text, geometry.value_or(translator::usual_geometry));
          })};
}

CliFlag only_in_flag(std::string& function) {
  return {0, "only-in", "FUNCTION", "count only this and what it calls, by the soft engine",
          [&function](const std::string& name) -> Result<void> {
            if (name.empty() || !function.empty()) {
              return Error{Errc::invalid_argument, "it takes one function's name, once",
                           "name a function that calls all that is to be counted"};
            }
            function = name;
            return {};
          }};
}

CliFlag cpus_flag(os::CpuList& cpus) {
  return {'C', "cpu", "CPUS", "count all that runs on these CPUs, such as 0-3,8",
          [&cpus](const std::string& text) -> Result<void> {
            cpus = os::parse_cpu_list(text).value_or(os::CpuList{});
            if (!cpus.empty()) return {};
            return Error{Errc::invalid_argument, fmt::format("cannot use '{}'", text),
                         "give CPU numbers and ranges, such as 0-3,8"};
          }};
}

CliFlag cgroups_flag(std::string& list) {
  return {0, "for-each-cgroup", "LIST",
          "count each of these cgroups, with those nested in it: names or regular expressions",
          append_list(list)};
}

CliFlag::Handler thread_list(std::vector<pid_t>& threads) {
  return [&threads](std::string_view text) -> Result<void> {
    constexpr std::string_view separators = ", \n";  // pgrep and pidof use white space.
    text = trim(text);
    do {
      const std::string_view word = text.substr(0, text.find_first_of(separators));
      const auto id = whole_number(word, 1, std::numeric_limits<pid_t>::max());
      PERFTALLY_TRY(id);
      threads.push_back(static_cast<pid_t>(*id));
      text.remove_prefix(std::min(text.find_first_not_of(separators, word.size()), text.size()));
    } while (!text.empty());
    return {};
  };
}

CliFlag::Handler process_list(std::vector<pid_t>& processes) {
  return [&processes](const std::string& text) -> Result<void> {
    std::vector<pid_t> threads;
    PERFTALLY_TRY(thread_list(threads)(text));
    for (const pid_t thread : threads) {
      const pid_t process = os::process_of({}, thread).value_or(thread);
      if (std::ranges::count(processes, process) == 0) processes.push_back(process);
    }
    return {};
  };
}

CliFlag json_flag(bool& json) { return {'j', "json", nullptr, "write JSON", set(json)}; }

}  // namespace perftally::tool
