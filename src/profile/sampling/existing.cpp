#include "profile/sampling/existing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <filesystem>
#include <map>
#include <memory>
#include <set>

#include "base/text.hpp"
#include "os/process_info.hpp"
#include "perfdata/writing/writer_records.hpp"
#include "profile/sampling/build_id.hpp"

namespace perftally::sampling {
namespace {

struct Symbol {
  std::string name;
  std::uint64_t address = 0;
};

/// Stops there, near the top: the kernel takes a tenth of a second to print all its symbols.
Symbol start_of_kernel(const os::FileTree& files) {
  const std::unique_ptr<FILE, int (*)(FILE*)> symbols{
      std::fopen(files.locate("/proc/kallsyms").c_str(), "re"), std::fclose};
  char name[512];
  std::uint64_t address = 0;
  while (symbols &&
         std::fscanf(symbols.get(), "%" SCNx64 " %*c %511s%*[^\n]", &address, name) == 2) {
    if (const std::string_view found = name; found == "_text" || found == "_stext") {
      return {name, address};
    }
  }
  return {};
}

class ProcessDescriber {
 public:
  ProcessDescriber(std::string& out, const Plan& plan, const os::FileTree& files)
      : maker_(out, attributes_of(plan, 0).sample_type),
        files_(files),
        with_data_(attributes_of(plan, plan.tracker).mmap_data) {}

  void describe(pid_t process) {
    std::vector<pid_t> threads = os::threads_of(files_, process);
    // The others start from the first thread, whose number need not be the lowest.
    std::stable_partition(threads.begin(), threads.end(),
                          [&](pid_t thread) { return thread == process; });
    std::string maps;
    for (const pid_t thread : threads) {
      const auto status = os::thread_status(files_, thread);
      if (!status) continue;
      const pid_t parent = thread == process ? status->parent : process;
      maker_.add(perfdata::Task{process, thread, parent, parent, true});
      maker_.add(perfdata::ThreadName{process, thread, status->name});
      if (!maps.empty()) continue;  // A thread that has ended shows none, even the first.
      maps = files_.read(fmt::format("/proc/{}/task/{}/maps", process, thread)).value_or("");
    }
    for (const std::string_view line : split(maps, '\n')) add_mapping(process, std::string{line});
  }

 private:
  /// A way to open the file, which may be in a container, or deleted.
  [[nodiscard]] std::string file_behind(const perfdata::Mapping& mapping) const {
    const std::string process = files_.locate(fmt::format("/proc/{}", mapping.pid));
    if (!mapping.path.ends_with(os::deleted_mark))
      return fmt::format("{}/root{}", process, mapping.path);
    std::error_code ignored;
    if (std::filesystem::read_symlink(process + "/exe", ignored) == mapping.path)
      return process + "/exe";
    // Only root may follow these.
    return fmt::format("{}/map_files/{:x}-{:x}", process, mapping.start,
                       mapping.start + mapping.length);
  }

  void add_mapping(pid_t process, const std::string& line) {
    perfdata::Mapping mapping{.pid = process};
    std::uint64_t end = 0;
    char rights[5] = {};
    int file_at = 0;
    int path_at = 0;
    if (std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %n%*s %*s %n",
                    &mapping.start, &end, rights, &mapping.file_offset, &file_at, &path_at) != 4) {
      return;
    }
    mapping.length = end - mapping.start;
    mapping.executable = rights[2] == 'x';
    if (!mapping.executable && (!with_data_ || rights[0] != 'r')) return;
    const std::string path = path_at == 0 ? "" : line.substr(static_cast<std::size_t>(path_at));
    mapping.path = path.empty() ? "//anon" : std::string_view{path};
    if (mapping.executable && path.starts_with('/')) {
      const auto [known, is_new] =
          build_ids_.try_emplace(line.substr(static_cast<std::size_t>(file_at)));
      if (is_new) known->second = build_id_of(file_behind(mapping));
      mapping.build_id = known->second;
    }
    maker_.add(mapping);
  }

  perfdata::RecordMaker maker_;
  const os::FileTree& files_;
  bool with_data_;
  std::map<std::string, std::string> build_ids_;  ///< By device, inode and path.
};

}  // namespace

bool samples_kernel(const Plan& plan) {
  return std::ranges::any_of(plan.events, [](const PlannedEvent& event) {
    return event.modifiers.kernel || !event.modifiers.names_a_level();
  });
}

std::string kernel_records(const Plan& plan, const os::FileTree& files) {
  const Symbol start = samples_kernel(plan) ? start_of_kernel(files) : Symbol{};
  if (start.address == 0) return {};

  std::string of_modules;
  const std::uint64_t fields = attributes_of(plan, 0).sample_type;
  std::uint64_t end = UINT64_MAX;
  const std::string modules = files.read("/proc/modules").value_or("");
  for (const std::string_view line : split(modules, '\n')) {
    const std::vector<std::string_view> words = split(line, ' ');  // NAME SIZE _ _ _ ADDRESS
    const std::uint64_t address = words.size() > 5 ? parse_unsigned(words[5]).value_or(0) : 0;
    if (address == 0) continue;
    if (address > start.address) end = std::min(end, address);
    const std::string notes = fmt::format("/sys/module/{}/notes/.note.gnu.build-id", words[0]);
    perfdata::RecordMaker{of_modules, fields}.add(
        perfdata::Mapping{.start = address,
                          .length = parse_unsigned(words[1]).value_or(0),
                          .path = fmt::format("[{}]", words[0]),
                          .build_id = build_id_in_notes(files.locate(notes)),
                          .kernel = true});
  }
  // Readers find where the kernel was loaded from the symbol in the name, and the offset.
  std::string records;
  perfdata::RecordMaker{records, fields}.add(
      perfdata::Mapping{.start = start.address,
                        .length = end - start.address,
                        .file_offset = start.address,
                        .path = "[kernel.kallsyms]" + start.name,
                        .build_id = build_id_in_notes(files.locate("/sys/kernel/notes")),
                        .kernel = true});
  return records + of_modules;
}

std::string process_records(const Plan& plan, const os::FileTree& files) {
  const Target& target = plan.target;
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
