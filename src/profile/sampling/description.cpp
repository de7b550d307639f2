#include "profile/sampling/description.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>

#include "base/text.hpp"
#include "os/process_info.hpp"
#include "perfdata/writing/writer_records.hpp"
#include "profile/symbols/elf/build_id.hpp"
#include "profile/symbols/kernel/kallsyms.hpp"

namespace perftally::sampling {
namespace {

using perfdata::put;

/// The formats of the plan's tracepoints, in trace-cmd's layout 0.6. Empty if it has none.
std::string tracing_data(const SamplingPlan& plan, const os::FileTree& files) {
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
  words.pop_back();  // The last word's terminator leaves an empty string.
  return words;
}

struct KernelSymbol {
  std::string name;
  std::uint64_t address = 0;
};

/// Stops at _text, near the top: the kernel takes a tenth of a second to list all its symbols.
KernelSymbol start_of_kernel(const os::FileTree& files) {
  std::ifstream symbols{files.locate("/proc/kallsyms")};
  for (std::string line; std::getline(symbols, line);) {
    const auto symbol = profile::KallsymsLine::parse(line);
    if (symbol.name == "_text" || symbol.name == "_stext")
      return {std::string{symbol.name}, symbol.address};
  }
  return {};
}

class ProcessDescriber {
 public:
  ProcessDescriber(std::string& out, const SamplingPlan& plan, const os::FileTree& files)
      : maker_(out, attributes_of(plan, 0).sample_type),
        files_(files),
        with_data_(attributes_of(plan, plan.tracker).mmap_data) {}

  void describe(pid_t process) {
    std::vector<pid_t> threads = os::threads_of(files_, process);
    // The main thread must come first, and its id need not be the lowest.
    std::stable_partition(threads.begin(), threads.end(),
                          [&](pid_t thread) { return thread == process; });
    std::string maps;
    for (const pid_t thread : threads) {
      const auto status = os::thread_status(files_, thread);
      if (!status) continue;
      const pid_t parent = thread == process ? status->parent : process;
      maker_.add(perfdata::TaskRecord{process, thread, parent, parent, true});
      maker_.add(perfdata::ThreadName{process, thread, status->name});
      if (!maps.empty()) continue;  // An ended thread has no maps, even if it is the main one.
      maps = files_.read(fmt::format("/proc/{}/task/{}/maps", process, thread)).value_or("");
    }
    for (const std::string_view line : split(maps, '\n')) add_mapping(process, std::string{line});
  }

 private:
  /// A path through /proc that opens the mapped file, even if it is in a container or deleted.
  [[nodiscard]] std::string file_behind(const perfdata::Mapping& mapping) const {
    const std::string process = files_.locate(fmt::format("/proc/{}", mapping.pid));
    if (!mapping.path.ends_with(os::deleted_mark))
      return fmt::format("{}/root{}", process, mapping.path);
    std::error_code ignored;
    if (std::filesystem::read_symlink(process + "/exe", ignored) == mapping.path)
      return process + "/exe";
    // Only root may follow the links in map_files.
    return fmt::format("{}/map_files/{:x}-{:x}", process, mapping.start,
                       mapping.start + mapping.length);
  }

  void add_mapping(pid_t process, const std::string& line) {
    const auto words = split(line, ' ');  // START-END RIGHTS OFFSET DEVICE INODE, and then a path.
    if (words.size() < 5 || words[1].size() < 3) return;
    const auto hex = [](std::string_view word) { return parse_unsigned(word, 16).value_or(0); };
    const auto range = split(words[0], '-');
    const std::string_view rights = words[1];
    perfdata::Mapping mapping{.pid = process};
    mapping.start = hex(range.front());
    mapping.length = hex(range.back()) - mapping.start;
    mapping.file_offset = hex(words[2]);
    mapping.executable = rights[2] == 'x';
    if (!mapping.executable && (!with_data_ || rights[0] != 'r')) return;
    const auto inode_end =
        static_cast<std::size_t>(words[4].data() - line.data()) + words[4].size();
    const std::string path =
        line.substr(std::min(line.find_first_not_of(' ', inode_end), line.size()));
    mapping.path = path.empty() ? "//anon" : std::string_view{path};
    if (mapping.executable && path.starts_with('/')) {
      const auto [known, is_new] =
          build_ids_.try_emplace(fmt::format("{} {} {}", words[3], words[4], path));
      if (is_new) known->second = profile::build_id_of_file(file_behind(mapping));
      mapping.build_id = known->second;
    }
    maker_.add(mapping);
  }

  perfdata::RecordSynthesizer maker_;
  const os::FileTree& files_;
  bool with_data_;
  std::map<std::string, std::string> build_ids_;  ///< By device, inode and path.
};

}  // namespace

perfdata::FileDescription describe(const SamplingSession& session, const events::Machine& machine) {
  const SamplingPlan& plan = session.plan();
  const os::FileTree& files = machine.files;
  utsname system{};
  uname(&system);
  perfdata::FileDescription description{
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
  for (const OpenedEvent& event : session.events()) recorded[event.event].ids.push_back(event.id);

  if (const events::X86Id& id = machine.x86; !id.vendor.empty()) {
    description.cpuid = fmt::format("{},{},{},{}", id.vendor, id.family, id.model, id.stepping);
  }
  for (const std::string& pmu : files.list(events::pmu_directory)) {
    const auto type = files.read_integer(fmt::format("{}/{}/type", events::pmu_directory, pmu));
    if (type) description.pmu_types[pmu] = static_cast<std::uint32_t>(*type);
  }
  return description;
}

bool samples_kernel(const SamplingPlan& plan) {
  return std::ranges::any_of(plan.events, [](const PlannedEvent& event) {
    return event.modifiers.kernel || !event.modifiers.names_a_level();
  });
}

std::string kernel_records(const SamplingPlan& plan, const os::FileTree& files) {
  const KernelSymbol start = samples_kernel(plan) ? start_of_kernel(files) : KernelSymbol{};
  if (start.address == 0) return {};

  std::string of_modules;
  const std::uint64_t fields = attributes_of(plan, 0).sample_type;
  std::uint64_t end = UINT64_MAX;
  for (const auto& [name, size, address] : profile::loaded_modules(files)) {
    if (address == 0) continue;
    if (address > start.address) end = std::min(end, address);
    perfdata::RecordSynthesizer{of_modules, fields}.add(
        perfdata::Mapping{.start = address,
                          .length = size,
                          .path = fmt::format("[{}]", name),
                          .build_id = profile::build_id_of_kernel(files, name),
                          .kernel = true});
  }
  // The mapping's name ends with a symbol, and its offset is that symbol's address. Readers derive
  // the kernel's load address from the two.
  std::string records;
  perfdata::RecordSynthesizer{records, fields}.add(
      perfdata::Mapping{.start = start.address,
                        .length = end - start.address,
                        .file_offset = start.address,
                        .path = "[kernel.kallsyms]" + start.name,
                        .build_id = profile::build_id_of_kernel(files),
                        .kernel = true});
  return records + of_modules;
}

std::string process_records(const SamplingPlan& plan, const os::FileTree& files) {
  const SamplingTarget& target = plan.target;
  if (target.awaits_exec) return {};
  std::set<pid_t> processes;
  for (const pid_t thread : target.processes)
    processes.insert(os::process_of(files, thread).value_or(0));
  for (const pid_t thread : target.threads)
    processes.insert(os::process_of(files, thread).value_or(0));
  if (!target.cpus.empty()) {
    for (const std::string& name : files.list("/proc")) {
      processes.insert(static_cast<pid_t>(parse_signed(name).value_or(0)));
    }
  }
  processes.erase(0);

  std::string records;
  ProcessDescriber describer{records, plan, files};
  for (const pid_t process : processes) describer.describe(process);
  return records;
}

}  // namespace perftally::sampling
