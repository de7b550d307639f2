// Opens the programs and libraries that a recording names, and checks their build ids.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "perfdata/recording.hpp"
#include "profile/symbols/elf/elf_file.hpp"
#include "profile/symbols/symbol_problem.hpp"

namespace perftally::profile {

/// Our name for the vDSO of a 32-bit process, which differs from this process's own vDSO.
constexpr std::string_view vdso32_path = "[vdso32]";
constexpr std::string_view vdso_path = "[vdso]";

/// Removes the " (deleted)" that the kernel appends to the path of a deleted file.
std::string path_on_disk(std::string_view path);

/// Whether this machine has the recording's kernel release and architecture, where it gives them.
bool recorded_on_this_release(const perfdata::Recording& recording);

class RecordedFiles {
 public:
  struct Opened {
    std::unique_ptr<ElfFile> file;
    SymbolProblem problem = SymbolProblem::none;  ///< Why `file` is null.
  };

  /// `recording` must outlive this object, and may be only partly read. `root` is from --symfs.
  RecordedFiles(const perfdata::Recording& recording, std::string root)
      : recording_(recording), root_(std::move(root)) {}

  [[nodiscard]] const perfdata::Recording& recording() const { return recording_; }
  [[nodiscard]] const std::string& root() const { return root_; }

  /// `build_id` comes from the mapping's record. If empty, the file header's id is used.
  Opened open(const std::string& path, std::string_view build_id, ElfFile::Access access);

 private:
  std::string_view build_id_in_header(const std::string& path);
  [[nodiscard]] Opened open_vdso(const std::string& path, std::string_view build_id) const;
  [[nodiscard]] SymbolProblem mismatch_of(const ElfFile& file, bool deleted,
                                          std::string_view build_id) const;

  const perfdata::Recording& recording_;
  std::string root_;
  std::size_t ids_indexed_ = 0;
  std::unordered_map<std::string, std::string> ids_;  ///< The header's build ids, by path.
};

}  // namespace perftally::profile
