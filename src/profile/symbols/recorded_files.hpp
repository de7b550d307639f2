// Opens the programs and libraries that a recording names, if they are the recorded builds.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "perfdata/recording.hpp"
#include "profile/symbols/elf/elf_file.hpp"
#include "profile/symbols/symbol_problem.hpp"

namespace perftally::profile {

/// What we call a 32-bit process's vDSO, which is not the one that we have.
constexpr std::string_view vdso32_path = "[vdso32]";
constexpr std::string_view vdso_path = "[vdso]";

/// Without the kernel's mark of a deleted file.
std::string path_on_disk(std::string_view path);

/// Whether uname gives the recorded kernel release and architecture, as far as those are known.
bool recorded_on_this_release(const perfdata::Recording& recording);

class RecordedFiles {
 public:
  struct Opened {
    std::unique_ptr<ElfFile> file;
    SymbolProblem problem = SymbolProblem::none;  ///< Why there is no file.
  };

  /// `recording` must outlive it, and may still be filling in. `root` is what --symfs gave.
  RecordedFiles(const perfdata::Recording& recording, std::string root)
      : recording_(recording), root_(std::move(root)) {}

  [[nodiscard]] const perfdata::Recording& recording() const { return recording_; }
  [[nodiscard]] const std::string& root() const { return root_; }

  /// `build_id` is that of the mapping's own record, if it has one.
  Opened open(const std::string& path, std::string_view build_id, ElfFile::Access access);

 private:
  std::string_view build_id_in_header(const std::string& path);
  [[nodiscard]] Opened open_vdso(const std::string& path, std::string_view build_id) const;
  [[nodiscard]] SymbolProblem mismatch_of(const ElfFile& file, bool deleted,
                                          std::string_view build_id) const;

  const perfdata::Recording& recording_;
  std::string root_;
  std::size_t ids_indexed_ = 0;
  std::unordered_map<std::string, std::string> ids_;  ///< By path.
};

}  // namespace perftally::profile
