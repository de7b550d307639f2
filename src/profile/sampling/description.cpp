#include "profile/sampling/description.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <map>

#include "base/text.hpp"
#include "os/process_info.hpp"
#include "perfdata/writing/writer_records.hpp"

namespace perftally::sampling {
namespace {

using perfdata::put;

/// The formats of the plan's tracepoints, in trace-cmd's layout 0.6. Empty if it has none.
std::string tracing_data(const Plan& plan, const os::FileTree& files) {
  std::map<std::string, std::map<std::string, std::string>> systems;
  std::string root = "/sys/kernel/tracing/events/";
  if (!files.exists(root)) root = "/sys/kernel/debug/tracing/events/";
  const auto sized_file = [&](const std::string& name) {
    const std::string text = files.read(root + name).value_or("") + '\n';
    std::string out;
    put(out, std::uint64_t{text.size()});
    return out + text;
  };
  for (const PlannedEvent& event : plan.events) {
    const std::vector<std::string_view> parts = split(event.canonical, ':');
    if (event.encoding.kind != events::PmuKind::tracepoint || parts.size() < 2) continue;
    systems[std::string{parts[0]}][std::string{parts[1]}] =
        sized_file(fmt::format("{}/{}/format", parts[0], parts[1]));
  }
  if (systems.empty()) return {};

  constexpr std::uint8_t big_endian = 0;
  constexpr std::uint32_t none = 0;
  std::string out = perfdata::padded("\x17\x08\x44tracing0.6", 1);
  put(out, big_endian, std::uint8_t{sizeof(long)}, getpagesize());
  for (const char* header : {"header_page", "header_event"}) {
    out += perfdata::padded(header, 1) + sized_file(header);
  }
  put(out, none /* ftrace's own events */, static_cast<std::uint32_t>(systems.size()));
  for (const auto& [system, formats] : systems) {
    out += perfdata::padded(system, 1);
    put(out, static_cast<std::uint32_t>(formats.size()));
    for (const auto& [name, format] : formats) out += format;
  }
  put(out, none /* symbols */, none /* printk formats */, std::uint64_t{none} /* command names */);
  return out;
}

std::vector<std::string> command_line(const os::FileTree& files) {
  const std::string text = files.read("/proc/self/cmdline").value_or("");
  std::vector<std::string> words;
  for (const std::string_view word : split(text, '\0')) words.emplace_back(word);
  words.pop_back();  // The last word ends with a zero too.
  return words;
}

}  // namespace

perfdata::Description describe(const SamplingSession& session, const events::Machine& machine) {
  const Plan& plan = session.plan();
  const os::FileTree& files = machine.files;
  utsname system{};
  uname(&system);
  perfdata::Description description{
      .recording = {.arch = machine.arch,
                    .host = system.nodename,
                    .kernel = system.release,
                    .cpu = machine.cpu,
                    .recorder_version = "perftally " PERFTALLY_VERSION,
                    .command_line = command_line(files)},
      .possible_cpus = static_cast<std::uint32_t>(os::possible_cpu_count(files)),
      .online_cpus = static_cast<std::uint32_t>(os::online_cpus(files).size()),
      .tracing_data = tracing_data(plan, files)};

  std::vector<perfdata::RecordedEvent>& recorded = description.recording.events;
  for (const PlannedEvent& event : plan.events) {
    recorded.push_back({event.name, attributes_of(plan, recorded.size()), {}, event.leader});
  }
  for (const OpenEvent& event : session.events()) recorded[event.event].ids.push_back(event.id);

  if (const events::X86Id& id = machine.x86; !id.vendor.empty()) {
    description.cpuid = fmt::format("{},{},{},{}", id.vendor, id.family, id.model, id.stepping);
  }
  for (const std::string& pmu : files.list(events::pmu_directory)) {
    const auto type = files.read_integer(fmt::format("{}/{}/type", events::pmu_directory, pmu));
    if (type) description.pmu_types[pmu] = static_cast<std::uint32_t>(*type);
  }
  return description;
}

}  // namespace perftally::sampling
