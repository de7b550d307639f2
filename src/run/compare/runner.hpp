// Runs one side once, in its directory and with its output kept out of ours.
#pragma once

#include "run/compare/hidden_output.hpp"
#include "run/compare/side.hpp"
#include "run/process_state.hpp"
#include "run/stat_options.hpp"

namespace perftally::run {

/// Holds signals back while it lives, so that one between two runs also ends what hooks started.
class SideRunner {
 public:
  static Result<SideRunner> create(const OutputStreams& streams, bool show_output);
  SideRunner(SideRunner&&) = default;
  SideRunner& operator=(SideRunner&&) = delete;
  ~SideRunner();

  /// `options` says what to count, and `side` of what. A command that fails is an error.
  Result<Report> run(const Side& side, StatOptions options);

 private:
  explicit SideRunner(ProcessState state) : state_(std::move(state)) {}

  ProcessState state_;
  os::Descriptor nothing_;
  std::unique_ptr<HiddenOutput> hidden_;
};

}  // namespace perftally::run
