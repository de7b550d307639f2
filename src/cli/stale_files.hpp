// Makes sure that an earlier run's output files are not mistaken for this run's, even if this run
// fails or is killed.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace perftally::tool {

/// Whether the existing file `output` must not be renamed: because it is our standard input, is
/// named in `inputs`, or is a program (as when a user mistakenly types `stat -o ./app`).
bool is_needed(const std::string& output, std::span<const std::string> inputs);

/// Construct this as soon as the flags are parsed, even if they were wrong.
class StaleFiles {
 public:
  /// Renames each output to PATH.stale, unless is_needed(). os::replace_file later removes the
  /// stale file. `saved`, the file of --save, keeps its name and is marked as outdated instead.
  StaleFiles(std::vector<std::string> outputs, const std::vector<std::string>& inputs,
             const std::string& saved = "");
  StaleFiles(const StaleFiles&) = delete;
  StaleFiles& operator=(const StaleFiles&) = delete;
  /// Warns about each renamed file that this run has not replaced.
  ~StaleFiles();

 private:
  std::vector<std::string> renamed_;
};

}  // namespace perftally::tool
