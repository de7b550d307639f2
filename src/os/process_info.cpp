#include "os/process_info.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "base/text.hpp"

namespace perftally::os {
namespace {

/// Parses "TID (NAME) STATE PPID ...", where the name may hold parentheses and spaces.
std::optional<ThreadStatus> parse_stat(std::string_view line) {
  const std::size_t open = line.find('(');
  const std::size_t close = line.rfind(')');
  if (close == std::string::npos || open > close || line.size() <= close + 4) return std::nullopt;
  const char state = line[close + 2];
  const std::string_view parent = line.substr(close + 4, line.find(' ', close + 4) - close - 4);
  return ThreadStatus{.name = std::string{line.substr(open + 1, close - open - 1)},
                      .parent = static_cast<pid_t>(parse_signed(trim(parent)).value_or(0)),
                      .state = state,
                      .ended = state == 'Z' || state == 'X'};
}

}  // namespace

std::optional<ThreadStatus> thread_status(const FileTree& files, pid_t thread) {
  // The later fields keep changing, so parsing them would make the caller's own counts vary.
  constexpr std::size_t up_to_parent = 96;
  const auto line = files.read_start(fmt::format("/proc/{0}/task/{0}/stat", thread), up_to_parent);
  return line ? parse_stat(*line) : std::nullopt;
}

std::optional<ProcessStatus> process_status(pid_t process) {
  const std::string line = FileTree{}.read(fmt::format("/proc/{}/stat", process)).value_or("");
  const auto start = parse_stat(line);
  enum Field : std::size_t { session = 3, flags = 6, start_time = 19 };  // Counted after the name.
  const auto fields = split(trim(std::string_view{line}.substr(line.rfind(')') + 1)), ' ');
  if (!start || fields.size() <= start_time) return std::nullopt;
  constexpr std::int64_t pf_exiting = 4;
  return ProcessStatus{*start, static_cast<pid_t>(parse_signed(fields[session]).value_or(0)),
                       (parse_signed(fields[flags]).value_or(0) & pf_exiting) != 0,
                       std::string{fields[start_time]}};
}

std::string status_field(const FileTree& files, std::string_view process, std::string_view label) {
  const std::string status = files.read(fmt::format("/proc/{}/status", process)).value_or("");
  for (const std::string_view line : split(status, '\n')) {
    if (line.starts_with(label)) return std::string{trim(line.substr(label.size()))};
  }
  return {};
}

std::optional<pid_t> process_of(const FileTree& files, pid_t thread) {
  const auto process = parse_signed(status_field(files, std::to_string(thread), "Tgid:"));
  return process ? std::optional{static_cast<pid_t>(*process)} : std::nullopt;
}

std::vector<pid_t> threads_of(const FileTree& files, pid_t process) {
  std::vector<pid_t> threads;
  for (const std::string& name : files.list(fmt::format("/proc/{}/task", process))) {
    if (const auto thread = parse_signed(name)) threads.push_back(static_cast<pid_t>(*thread));
  }
  std::ranges::sort(threads);
  return threads;
}

std::vector<pid_t> children_of(std::string_view thread) {
  const std::string list = FileTree{}.read(fmt::format("/proc/{}/children", thread)).value_or("");
  std::vector<pid_t> children;
  for (const std::string_view word : split(list, ' ')) {
    if (const auto child = parse_signed(word)) children.push_back(static_cast<pid_t>(*child));
  }
  return children;
}

CpuList online_cpus(const FileTree& files) {
  auto cpus = parse_cpu_list(files.read("/sys/devices/system/cpu/online").value_or(""));
  if (cpus && !cpus->empty()) return *cpus;
  CpuList all(possible_cpu_count(files));
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::size_t possible_cpu_count(const FileTree& files) {
  const auto cpus = parse_cpu_list(files.read("/sys/devices/system/cpu/possible").value_or(""));
  if (cpus && !cpus->empty()) return cpus->size();
  return static_cast<std::size_t>(std::max(1L, sysconf(_SC_NPROCESSORS_CONF)));
}

}  // namespace perftally::os
