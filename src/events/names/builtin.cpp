#include "events/names/builtin.hpp"

#include <fmt/core.h>
#include <linux/perf_event.h>

#include <algorithm>

#include "base/text.hpp"
#include "events/machine/cpu_tables.hpp"
#include "events/names/portable.hpp"
#include "events/perf_metrics.hpp"
#include "events/planning/core_encoding.hpp"

namespace perftally::events {
namespace {

struct KernelEvent {
  std::string_view name;
  std::string_view alias;
  std::uint64_t config = 0;
  std::string_view description;
};

constexpr KernelEvent hardware_events[] = {
    {"cache-references", "", PERF_COUNT_HW_CACHE_REFERENCES,
     "Accesses to a cache that the kernel chooses for each CPU"},
    {"cache-misses", "", PERF_COUNT_HW_CACHE_MISSES,
     "Misses in a cache that the kernel chooses for each CPU"},
    {"bus-cycles", "", PERF_COUNT_HW_BUS_CYCLES, "Cycles of the bus clock"},
    {"stalled-cycles-frontend", "idle-cycles-frontend", PERF_COUNT_HW_STALLED_CYCLES_FRONTEND,
     "Cycles in which the front end issued nothing"},
    {"stalled-cycles-backend", "idle-cycles-backend", PERF_COUNT_HW_STALLED_CYCLES_BACKEND,
     "Cycles in which the back end was stalled"},
};

constexpr KernelEvent software_events[] = {
    {"task-clock", "", PERF_COUNT_SW_TASK_CLOCK, "Time that the task ran"},
    {"cpu-clock", "", PERF_COUNT_SW_CPU_CLOCK, "Time on each CPU's own clock"},
    {"page-faults", "faults", PERF_COUNT_SW_PAGE_FAULTS, "Page faults"},
    {"minor-faults", "", PERF_COUNT_SW_PAGE_FAULTS_MIN, "Page faults that needed no I/O"},
    {"major-faults", "", PERF_COUNT_SW_PAGE_FAULTS_MAJ, "Page faults that waited for I/O"},
    {"context-switches", "cs", PERF_COUNT_SW_CONTEXT_SWITCHES, "Context switches"},
    {"cpu-migrations", "migrations", PERF_COUNT_SW_CPU_MIGRATIONS, "Moves to another CPU"},
    {"cgroup-switches", "", PERF_COUNT_SW_CGROUP_SWITCHES, "Switches to a task of another cgroup"},
    {"alignment-faults", "", PERF_COUNT_SW_ALIGNMENT_FAULTS,
     "Unaligned accesses that the kernel fixed up"},
    {"emulation-faults", "", PERF_COUNT_SW_EMULATION_FAULTS,
     "Instructions that the kernel emulated"},
    {"dummy", "", PERF_COUNT_SW_DUMMY, "Counts nothing"},
    {"bpf-output", "", PERF_COUNT_SW_BPF_OUTPUT, "Output of BPF programs"},
};

/// These are not counters: `perftally stat` measures them itself.
constexpr KernelEvent tool_events[] = {
    {"duration_time", "", 0, "Elapsed time"},
    {"user_time", "", 0, "The command's time in user mode"},
    {"system_time", "", 0, "The command's time in the kernel"},
};

const KernelEvent* find_in(std::span<const KernelEvent> events, std::string_view name) {
  for (const KernelEvent& event : events) {
    if (name == event.name || name == event.alias) return &event;
  }
  return nullptr;
}

Event software_event(const KernelEvent& known) {
  Event event{.canonical = std::string{known.name}};
  event.encodings.push_back({.pmu = "software",
                             .kind = PmuKind::software,
                             .type = PERF_TYPE_SOFTWARE,
                             .config = known.config});
  if (known.config == PERF_COUNT_SW_TASK_CLOCK || known.config == PERF_COUNT_SW_CPU_CLOCK) {
    event.unit = "msec";
    event.scale = 1e-6;
  }
  return event;
}

Event raw_event(const Machine& machine, std::uint64_t config) {
  Event event{.canonical = fmt::format("r{:x}", config)};
  for (const CorePmu& pmu : machine.core_pmus) {
    event.encodings.push_back(raw_encoding(machine, pmu, config));
  }
  return event;
}

struct TopdownEvent {
  std::string_view cores;
  std::string_view name;
  std::uint64_t config = 0;
};

constexpr TopdownEvent table[] = {
#include "data/topdown_events.inc"
};

/// Finds `slots` or a PERF_METRICS event. sysfs lists these only where they can be counted. We know
/// them everywhere, so that we can explain why they are unavailable.
std::optional<TopdownEvent> find_perf_metrics_event(std::string_view name) {
  if (equal_ignoring_case(name, "slots")) return {{cores_with_perf_metrics, "slots", slots_config}};
  for (std::uint64_t byte = 0; byte < perf_metrics_events.size(); ++byte) {
    if (equal_ignoring_case(name, perf_metrics_events[byte]))
      return {{cores_with_perf_metrics, perf_metrics_events[byte], perf_metrics_config(byte)}};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Event> find_builtin(const Machine& machine, std::string_view name) {
  if (name.empty()) return std::nullopt;
  const std::string lowered = lowercase(name);
  if (const auto* known = find_in(software_events, lowered)) return software_event(*known);
  if (const auto* known = find_in(tool_events, lowered)) {
    return Event{.canonical = std::string{known->name},
                 .unit = "ns",
                 .unavailable = "only `perftally stat` measures it, for a whole command"};
  }
  if (auto portable = find_portable(machine, lowered)) return portable;
  if (const auto* known = find_in(hardware_events, lowered)) {
    return generic_event(machine, known->name, PERF_TYPE_HARDWARE, known->config);
  }
  if (auto cache = find_cache_event(machine, lowered)) return cache;
  if (lowered.front() == 'r') {
    if (const auto config = parse_unsigned(name.substr(1), 16)) return raw_event(machine, *config);
  }
  return std::nullopt;
}

std::vector<Listing> list_builtin() {
  std::vector<Listing> all;
  const auto add = [&](std::string_view name, const char* source, std::string_view description) {
    all.push_back({std::string{name}, source, std::string{description}});
  };
  for (const PortableName& known : portable_names()) add(known.name, "portable", known.meaning);
  for (const KernelEvent& known : hardware_events) add(known.name, "hardware", known.description);
  for (Listing& cache : list_cache_events()) all.push_back(std::move(cache));
  for (const KernelEvent& known : software_events) add(known.name, "software", known.description);
  for (const KernelEvent& known : tool_events) add(known.name, "tool", known.description);
  return all;
}

std::optional<Event> find_topdown_event(const Machine& machine, std::string_view name) {
  const auto built_in = find_perf_metrics_event(name);
  const auto rows = built_in ? std::span{&*built_in, 1} : std::span<const TopdownEvent>{table};
  Event event;
  for (const CorePmu& pmu : machine.core_pmus) {
    for (const TopdownEvent& row : rows) {
      if (!equal_ignoring_case(row.name, name) || !lists_word(row.cores, pmu.microarchitecture))
        continue;
      event.canonical = row.name;
      event.encodings.push_back(raw_encoding(machine, pmu, row.config));
    }
  }
  return event.encodings.empty() ? std::nullopt : std::optional{std::move(event)};
}

std::vector<Listing> list_topdown_events(const Machine& machine) {
  std::vector<Listing> all;
  for (const TopdownEvent& row : table) {
    const auto has_it = [&](const CorePmu& pmu) {
      return lists_word(row.cores, pmu.microarchitecture);
    };
    if (std::ranges::any_of(machine.core_pmus, has_it))
      all.push_back({std::string{row.name}, "topdown"});
  }
  return all;
}

}  // namespace perftally::events
