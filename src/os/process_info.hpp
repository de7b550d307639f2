// What /proc says about processes and threads.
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
  bool ended = false;
};

/// Empty when there is no such thread.
std::optional<ThreadStatus> thread_status(const FileTree& files, pid_t thread);

/// What follows `label`, such as "Tgid:", in the status file of a directory of /proc. Else empty.
std::string status_field(const FileTree& files, std::string_view process, std::string_view label);
/// Empty when there is no such thread.
std::optional<pid_t> process_of(const FileTree& files, pid_t thread);

/// The threads of a process, ascending. Empty when there is no such process.
std::vector<pid_t> threads_of(const FileTree& files, pid_t process);

CpuList online_cpus(const FileTree& files);
/// How many CPUs the machine can ever have online.
std::size_t possible_cpu_count(const FileTree& files);

}  // namespace perftally::os
