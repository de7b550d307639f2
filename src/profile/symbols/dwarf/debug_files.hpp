// Finds the separate files that hold a module's debug information. `root` is the value of --symfs.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "profile/symbols/elf/elf_file.hpp"

namespace perftally::profile {

/// The paths that a file with this build id may have in perf's build-id cache (~/.debug), which
/// `perf record` and `perf archive` use. `kind` is elf, debug, vdso or kallsyms.
std::vector<std::string> paths_in_cache(std::string_view build_id, std::string_view kind);
/// Opens the first of `paths` that has this build id. Null if none has.
std::unique_ptr<ElfFile> open_by_build_id(const std::vector<std::string>& paths,
                                          std::string_view build_id);

/// The name in .gnu_debuglink; empty if there is none.
std::string_view debug_link(const ElfFile& file);
/// Finds the debug file for `file`, whose recorded path is `path`. Null if there is none.
std::unique_ptr<ElfFile> find_debug_file(const ElfFile& file, const std::string& root,
                                         const std::string& path);

/// Finds the file to which dwz moved DWARF that several files share. Null if `file` names none.
Result<std::unique_ptr<ElfFile>> find_supplement(const ElfFile& file, const std::string& root);

}  // namespace perftally::profile
