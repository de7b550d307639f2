// Reads facts about processes, threads and CPUs from /proc and /sys.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/cpu_list.hpp"
#include "os/files/file_tree.hpp"

namespace perftally::os {

/// What the kernel puts after the path of a file that has been removed or replaced.
constexpr std::string_view deleted_mark = " (deleted)";

struct ThreadStatus {
  std::string name;
  pid_t parent = 0;  ///< The parent of its process.
  char state = 0;    ///< The letter that `ps` shows.
  bool ended = false;
};

struct ProcessStatus : ThreadStatus {
  pid_t session = 0;
  bool exiting = false;
  std::string start_time;  ///< Distinguishes the process from a later one with the same id.
};

/// These read the `stat` file, and give nothing if there is no such thread or process.
std::optional<ThreadStatus> thread_status(const FileTree& files, pid_t thread);
std::optional<ProcessStatus> process_status(pid_t process);

/// The value after `label`, such as "Tgid:", in /proc/`process`/status. Empty if there is none.
std::string status_field(const FileTree& files, std::string_view process, std::string_view label);
/// The process that `thread` belongs to, if the thread exists.
std::optional<pid_t> process_of(const FileTree& files, pid_t thread);

/// The threads of a process, ascending. Empty when there is no such process.
std::vector<pid_t> threads_of(const FileTree& files, pid_t process);
/// The processes that a thread has started or adopted. `thread` is its directory below /proc.
std::vector<pid_t> children_of(std::string_view thread);

CpuList online_cpus(const FileTree& files);
/// How many CPUs the machine can ever have online.
std::size_t possible_cpu_count(const FileTree& files);

}  // namespace perftally::os
