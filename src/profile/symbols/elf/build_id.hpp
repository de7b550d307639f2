// Reads and compares GNU build ids, which show whether a file is the build that was sampled.
// This code does not use libelf, so `record` never has to load that library.
#pragma once

#include <functional>
#include <string>

#include "os/files/file_tree.hpp"

namespace perftally::profile {

// The next four functions return the id's raw bytes, or an empty string if there is no id.

/// Searches a sequence of ELF notes that is in this machine's byte order.
std::string build_id_in_notes(std::string_view notes);
/// Searches the note segments of an ELF file. `read(offset, size)` returns bytes of the file.
std::string build_id_in_segments(
    const std::function<std::string(std::uint64_t, std::size_t)>& read);
std::string build_id_of_file(const std::string& path);
/// The id of the running kernel, or of one of its loaded modules.
std::string build_id_of_kernel(const os::FileTree& machine, std::string_view module = {});

/// Recorders write an id of all zeros for a file that has no id.
bool only_zeros(std::string_view bytes);
/// Compares two ids. Recorders cut an id to 20 bytes, and older recorders pad it with zeros.
bool same_build(std::string_view recorded, std::string_view found);

}  // namespace perftally::profile
