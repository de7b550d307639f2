// Memory files that the tool offers to the programs it runs. A program finds one in its ancestors'
// /proc, because an environment variable or an inherited descriptor would change its own counts.
#pragma once

#include <string_view>

#include "base/result.hpp"
#include "os/descriptor.hpp"

namespace perftally::os {

/// The name that a process has while it offers files.
inline constexpr const char* offering_name = "perftally";

/// Sparse, and sealed at that size, which must be within `ulimit -f`.
Result<Descriptor> create_memory_file(const char* name, std::size_t size);
/// The largest that can be made without raising SIGXFSZ.
std::size_t file_size_limit();

/// Opens the memory file with that name which `process` has open. `guess` is tried first.
Descriptor open_memory_file_of(pid_t process, std::string_view name, int guess = -1);
/// The first file that `open_of` gets from an ancestor that may be the tool, the nearest first.
Descriptor open_from_ancestor(Descriptor (*open_of)(pid_t ancestor));

}  // namespace perftally::os
