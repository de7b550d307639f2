// Tells the translator where the function of --only-in starts, in each file that it asks about.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include "engines/soft/functions/function_match.hpp"
#include "engines/soft/ledger/file.hpp"

namespace perftally::profile {
class FileImage;
struct Definition;
}  // namespace perftally::profile

namespace perftally::tool {

// As they stand in a report's notes.
std::string never_called_note(std::string_view function);
constexpr const char* started_others_note =
    "threads and programs that the function started are counted with it";

class FunctionFinder {
 public:
  FunctionFinder(const soft::LedgerFile& file, std::string name)
      : file_(file), name_(std::move(name)), pattern_(name_) {}

  /// For one thread at a time.
  void search(std::uint32_t module, profile::FileImage& image);
  /// Why the counts may not be those of the function, all of it and only it. Usually empty. For any
  /// thread.
  [[nodiscard]] std::string loss() const;

  // Once nobody asks any more:

  /// Fails if the counts do not mean what was asked for.
  [[nodiscard]] Result<void> check(int exit_status) const;
  /// Why the counts may be less than expected. Usually empty.
  [[nodiscard]] std::string note() const;
  [[nodiscard]] bool has_debug_info() const { return has_debug_info_; }

 private:
  std::vector<profile::Definition> matches(const std::vector<profile::Definition>& functions,
                                           bool is_go);
  void note_twins(profile::FileImage& image, std::span<const std::uint64_t> starts);
  void watch_inlined_copies(std::uint32_t module, profile::FileImage& image,
                            std::span<const std::uint64_t> starts);

  const soft::LedgerFile& file_;
  std::string name_;
  FunctionPattern pattern_;
  std::size_t found_ = 0;
  std::size_t inlined_copies_ = 0;
  bool has_debug_info_ = true;  ///< For all that were found.
  bool is_chosen_at_load_ = false;
  bool found_outside_loader_ = false;
  std::atomic<bool> is_in_go_ = false;
  std::string stripped_;             ///< A file that has no symbol table.
  std::set<std::string> namesakes_;  ///< Names that end as `name_` does.
  std::set<std::string> near_ones_;  ///< Names that hold `name_`.
  bool is_shortened_ = false;
  std::map<std::string, std::string> meanings_;  ///< What was matched, by without_arguments().
  mutable std::mutex twins_mutex_;
  std::vector<std::string> twins_;  ///< Other functions whose calls run the same code.
};

}  // namespace perftally::tool
