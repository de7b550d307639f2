// Runs the baseline's or a candidate's command once, in its directory and with its output hidden.
#pragma once

#include "commands/compare/running/hidden_output.hpp"
#include "commands/compare/side.hpp"
#include "launch/process_state.hpp"
#include "measure/options.hpp"

namespace perftally::tool {

/// Keeps signals blocked while it exists. A signal that arrives between two runs is then handled
/// like one during a run, and also ends the processes that --prepare and --cleanup started.
class SideRunner {
 public:
  static Result<SideRunner> create(const OutputStreams& streams, bool show_output);
  SideRunner(SideRunner&&) = default;
  SideRunner& operator=(SideRunner&&) = delete;
  ~SideRunner();

  /// `counting` says what to count, and `side` what to run. It is an error if the command fails.
  Result<RunResult> run(const Side& side, const MeasureOptions& counting);

 private:
  explicit SideRunner(ProcessState state) : state_(std::move(state)) {}

  ProcessState state_;
  os::Descriptor dev_null_;
  std::unique_ptr<HiddenOutput> hidden_;
};

}  // namespace perftally::tool
