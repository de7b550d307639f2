// Where and in which form `perftally stat` writes.
#pragma once

#include "cli/stale_files.hpp"
#include "commands/stat/views/views.hpp"
#include "launch/environment/parallel_job.hpp"
#include "measure/options.hpp"
#include "os/descriptor.hpp"

namespace perftally::tool {

struct OutputOptions {
  std::string separator;  ///< -x
  bool json = false;
  std::string path;  ///< Empty: standard error.
  bool append = false;
  std::string save;
  std::string callgrind;
};

/// Keeps an earlier run's files of -o, --save and --callgrind from being mistaken for this run's.
/// `typed` has the file names before expansion. The file of -o is emptied only if the flags parsed.
void withdraw_earlier_output(const OutputOptions& typed, const MeasureOptions& stat,
                             bool flags_are_right, std::optional<StaleFiles>& stale);

class StatOutput {
 public:
  /// Fails now, and not after the command has run, if a file cannot be written.
  static Result<StatOutput> open(const OutputOptions& typed, const MeasureOptions& stat);

  /// False once writing has failed.
  bool write_interval(std::span<const ResultSection> sections);
  /// Saves the result even if printing it has failed.
  Result<void> write_result(const RunResult& result);

 private:
  [[nodiscard]] bool for_people() const { return !options_.json && options_.separator.empty(); }
  [[nodiscard]] std::string lines(std::span<const CountRow> rows) const;
  void write(std::string_view text);

  OutputOptions options_;
  ResultOrigin origin_;  ///< Set only under a job launcher, or if --save's name was expanded.
  CsvFormat format_;
  os::Descriptor file_;
  bool to_truncate_ = false;
  Result<void> written_;
};

}  // namespace perftally::tool
