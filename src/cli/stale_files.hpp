// Keeps the files of an earlier run from passing for this run's, however this run ends.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace perftally::tool {

/// Whether an output must stay as it is until it is written: it is our standard input, one of
/// `inputs` or a word in one of them, or a program, as in `stat -o ./app`.
bool is_needed(const std::string& output, std::span<const std::string> inputs);

/// Make it as soon as the flags are read, even if they were wrong.
class StaleFiles {
 public:
  /// Renames each output that is not needed to PATH.stale, which os::replace_file removes. `saved`
  /// is the file of --save: that keeps its name, and is marked as outdated.
  StaleFiles(std::vector<std::string> outputs, const std::vector<std::string>& inputs,
             const std::string& saved = "");
  StaleFiles(const StaleFiles&) = delete;
  StaleFiles& operator=(const StaleFiles&) = delete;
  /// Says where those files are that nothing has replaced.
  ~StaleFiles();

 private:
  std::vector<std::string> renamed_;
};

}  // namespace perftally::tool
