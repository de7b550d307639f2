// Runs one side once, in its directory and with its output kept out of ours.
#pragma once

#include "commands/compare/running/hidden_output.hpp"
#include "commands/compare/side.hpp"
#include "launch/process_state.hpp"
#include "measure/options.hpp"

namespace perftally::tool {

/// Holds signals back while it lives, so that one between two runs also ends what hooks started.
class SideRunner {
 public:
  static Result<SideRunner> create(const OutputStreams& streams, bool show_output);
  SideRunner(SideRunner&&) = default;
  SideRunner& operator=(SideRunner&&) = delete;
  ~SideRunner();

  /// `options` says what to count, and `side` of what. A command that fails is an error.
  Result<RunResult> run(const Side& side, MeasureOptions options);

 private:
  explicit SideRunner(ProcessState state) : state_(std::move(state)) {}

  ProcessState state_;
  os::Descriptor nothing_;
  std::unique_ptr<HiddenOutput> hidden_;
};

}  // namespace perftally::tool
