// Finds the files that hold a module's debug information. `root` is what --symfs gave.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "profile/symbols/elf/elf_file.hpp"

namespace perftally::profile {

/// Where `perf record` and `perf archive` keep a copy. `kind` is elf, debug, vdso or kallsyms.
std::vector<std::string> paths_in_cache(std::string_view build_id, std::string_view kind);
/// Opens the first of `paths` that has this build id. Null if none has.
std::unique_ptr<ElfFile> first_of_build(const std::vector<std::string>& paths,
                                        std::string_view build_id);

/// The name in .gnu_debuglink; empty if there is none.
std::string_view debug_link(const ElfFile& file);
/// What was stripped from `file`, whose recorded path is `path`. Null if it is nowhere.
std::unique_ptr<ElfFile> find_debug_file(const ElfFile& file, const std::string& root,
                                         const std::string& path);

/// The file into which dwz has moved what several debug files share. Null if `file` names none.
Result<std::unique_ptr<ElfFile>> find_supplement(const ElfFile& file, const std::string& root);

}  // namespace perftally::profile
