// Finds the function that --only-in names, in each file that the program runs, and tells the
// translator its addresses. After the run, it explains why the counts may be incomplete.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include "base/note.hpp"
#include "engines/soft/functions/function_match.hpp"
#include "engines/soft/ledger/file.hpp"

namespace perftally::profile {
class FileImage;
struct Definition;
}  // namespace perftally::profile

namespace perftally::soft {

class FunctionFinder {
 public:
  FunctionFinder(const LedgerFile& file, std::string name)
      : file_(file), name_(std::move(name)), pattern_(name_) {}

  /// Searches one file. Not thread-safe.
  void search(std::uint32_t module, profile::FileImage& image);
  /// Why the counts may miss some of the function's work, or include other work. Usually empty. Any
  /// thread may call it.
  [[nodiscard]] std::string loss() const;

  // Call the rest only after the last search().

  /// Fails if the function was not found, or if its name is ambiguous.
  [[nodiscard]] Result<void> check(int exit_status) const;
  /// Notes on why the counts may differ from what the user expects. Usually empty.
  [[nodiscard]] std::vector<Note> notes() const;
  [[nodiscard]] bool has_debug_info() const { return has_debug_info_; }

 private:
  std::vector<profile::Definition> matches(const std::vector<profile::Definition>& functions,
                                           bool is_go);
  void note_folded_functions(profile::FileImage& image, std::span<const std::uint64_t> starts);
  void watch_inlined_copies(std::uint32_t module, profile::FileImage& image,
                            std::span<const std::uint64_t> starts);

  const LedgerFile& file_;
  std::string name_;
  FunctionPattern pattern_;
  std::size_t found_ = 0;
  std::size_t inlined_copies_ = 0;
  bool has_debug_info_ = true;  ///< Whether every match so far has debug information.
  bool is_chosen_at_load_ = false;
  bool found_outside_loader_ = false;
  std::atomic<bool> is_in_go_ = false;
  std::string stripped_file_;              ///< A file that has no symbol table.
  std::set<std::string> same_last_name_;   ///< Suggestions: the same name in other scopes.
  std::set<std::string> containing_name_;  ///< Suggestions that contain `name_`.
  bool is_shortened_ = false;
  std::map<std::string, std::string> matched_;  ///< Matched names, by without_arguments().
  mutable std::mutex folded_mutex_;
  std::vector<std::string> folded_;  ///< Other functions that the linker merged with a match.
};

}  // namespace perftally::soft
