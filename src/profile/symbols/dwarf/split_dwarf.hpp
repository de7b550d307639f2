// Finds the debug information of programs built with -gsplit-dwarf. Such a program keeps only line
// tables and a skeleton of each unit. The rest is in a .dwo file for each unit, or in one .dwp
// package (DWARF 5, sections 3.1.2 and 7.3.5).
#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "profile/symbols/dwarf/dwarf_reader.hpp"

namespace perftally::profile {

struct SplitUnit {
  std::unique_ptr<ElfFile> file;  ///< The .dwo file. Null if the unit is in the .dwp package.
  std::unique_ptr<DwarfReader> reader;
  Dwarf_Die entry{};
};

class SplitDwarf {
 public:
  /// `program` is the module's recorded path, and `root` is the value of --symfs.
  SplitDwarf(std::string root, std::string program)
      : root_(std::move(root)), program_(std::move(program)) {}

  static bool is_skeleton(Dwarf_Die& unit);
  /// Finds the rest of a skeleton's unit. `shared` holds the sections of the skeleton's file.
  Result<SplitUnit> find(Dwarf_Die& skeleton, const DwarfSections& shared);

 private:
  void open_package();
  void read_index(std::string_view index, const DwarfSections& whole);
  [[nodiscard]] std::vector<std::string> dwo_paths(Dwarf_Die& skeleton) const;

  std::string root_;
  std::string program_;
  bool searched_ = false;
  std::unique_ptr<ElfFile> package_;
  std::optional<Error> package_error_;
  std::unordered_map<std::uint64_t, DwarfSections> packaged_;  ///< By the unit's id.
};

}  // namespace perftally::profile
