// Where a recorded module's files may be, and how to open what a stranger has named.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "os/descriptor.hpp"
#include "perfdata/recording.hpp"

namespace perftally::profile {

/// Opens nothing but a regular file: a FIFO would block, and opening a device can do anything.
os::Descriptor open_regular(const std::string& path);
/// Nor one of /proc or /sys, which only look regular. For a path that a recording leads to.
os::Descriptor open_stored(const std::string& path);

std::uint64_t size_of(const os::Descriptor& file);
/// Passes each line without its end, and the offset of the next. Lines of more than 64 KiB are left
/// out.
void read_lines(const os::Descriptor& file,
                const std::function<void(std::string_view, std::uint64_t)>& take);

/// The GNU build id among ELF notes in this machine's byte order; empty if there is none.
std::string_view build_id_in(std::string_view notes, std::size_t alignment = 4);
/// Recorders give such an id to a file that has none.
bool only_zeros(std::string_view bytes);
/// Recorders cut an id to 20 bytes, and older ones fill a shorter one with zeros.
bool same_build(std::string_view recorded, std::string_view found);
/// From the recording's header; empty if it has none for `path`.
std::string_view recorded_build_id(const perfdata::Recording& recording, std::string_view path);

/// Where `perf record` and `perf archive` put a copy. `kind` is elf, debug, vdso or kallsyms.
std::vector<std::string> paths_in_cache(std::string_view build_id, std::string_view kind);
/// Where a separate debug file with this id may be.
std::vector<std::string> debug_paths_by_id(const std::string& root, std::string_view build_id);
/// Where the file may be that the .gnu_debuglink of the module at `path` names.
std::vector<std::string> debug_paths_by_link(const std::string& root, const std::string& path,
                                             std::string_view link);

/// By uname. What the recording does not say counts as the same.
bool recorded_on_this_host(const perfdata::Recording& recording);
bool recorded_on_this_release(const perfdata::Recording& recording);
/// Whether the file at `path` has been written since.
bool recorded_before(const perfdata::Recording& recording, const std::string& path);

}  // namespace perftally::profile
