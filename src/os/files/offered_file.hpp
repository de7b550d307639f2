// Memory files (memfds) that the tool shares with the programs it runs. A program finds such a file
// through its ancestors' /proc/PID/fd, because an environment variable or an inherited descriptor
// would change the program's counts.
#pragma once

#include <string_view>

#include "base/result.hpp"
#include "os/descriptor.hpp"

namespace perftally::os {

/// The process name (comm) by which programs recognise an ancestor that offers files.
inline constexpr const char* offering_name = "perftally";

/// Creates a sparse memory file and seals its size, which must be within `ulimit -f`.
Result<Descriptor> create_memory_file(const char* name, std::size_t size);
/// The size of the largest file that can be created without raising SIGXFSZ.
std::size_t file_size_limit();

/// Opens the memory file `name` that `process` has open. Tries descriptor number `guess` first.
Descriptor open_memory_file_of(pid_t process, std::string_view name, int guess = -1);
/// Calls `open_of` on each ancestor that may be the tool, nearest first, until it gives a file.
Descriptor open_from_ancestor(Descriptor (*open_of)(pid_t ancestor));

}  // namespace perftally::os
