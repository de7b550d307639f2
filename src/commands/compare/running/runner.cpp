#include "commands/compare/running/runner.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <cerrno>

#include "base/text.hpp"
#include "launch/environment/stdin_watch.hpp"
#include "measure/measurer.hpp"

namespace perftally::tool {
namespace {

/// Redirects a standard descriptor until it is destroyed.
class Redirection {
 public:
  Redirection(int standard, int to)
      : standard_(standard), kept_(to != standard ? fcntl(standard, F_DUPFD_CLOEXEC, 3) : -1) {
    if (kept_) dup2(to, standard);
  }
  Redirection(const Redirection&) = delete;
  Redirection& operator=(const Redirection&) = delete;
  ~Redirection() {
    if (kept_) dup2(kept_.get(), standard_);
  }

 private:
  int standard_;
  os::Descriptor kept_;
};

Result<MeasureOutcome> measure_once(const MeasureOptions& options, ProcessState& state) {
  auto stat = Measurer::prepare(options);
  PERFTALLY_TRY(stat);
  return stat->run([](auto) { return true; }, state);
}

Result<MeasureOutcome> measure_in(const std::string& directory, const MeasureOptions& options,
                                  ProcessState& state) {
  if (directory.empty()) return measure_once(options, state);
  const os::Descriptor home{open(".", O_PATH | O_CLOEXEC)};
  if (!home || chdir(directory.c_str()) != 0) {
    const int cause = errno;
    return system_error(cause, "--cwd: cannot enter " + directory, "name a directory that exists");
  }
  auto outcome = measure_once(options, state);
  if (fchdir(home.get()) != 0) return system_error(errno, "cannot return from " + directory);
  return outcome;
}

/// Quotes `errors`, the end of what a run wrote to standard error, for an error message.
std::string last_words(std::string_view errors) {
  if (trim(errors).empty()) return "";
  std::vector<std::string> lines;
  for (const std::string_view line : split(trim(errors), '\n')) lines.emplace_back(trim(line));
  return fmt::format(" after it wrote \"{}{}\"",
                     errors.size() == HiddenOutput::tail_size ? "..." : "", join(lines, " | "));
}

}  // namespace

Result<SideRunner> SideRunner::create(const OutputStreams& streams, bool show_output) {
  // This must precede HiddenOutput: starting a thread makes glibc change a signal's action.
  auto state = ProcessState::take_over();
  PERFTALLY_TRY(state);
  auto hidden = HiddenOutput::open(streams, show_output);
  PERFTALLY_TRY(hidden);
  SideRunner runner{std::move(*state)};
  runner.hidden_ = std::move(*hidden);
  runner.dev_null_ = os::Descriptor{open("/dev/null", O_RDONLY | O_CLOEXEC)};
  if (!runner.dev_null_) return system_error(errno, "cannot open /dev/null");
  return runner;
}

SideRunner::~SideRunner() {
  if (hidden_) state_.restore();
}

Result<RunResult> SideRunner::run(const Side& side, const MeasureOptions& counting) {
  MeasureOptions options = counting;
  options.command = side.command;
  options.prepare = side.prepare;
  options.cleanup = side.cleanup;
  hidden_->reset();
  std::optional<StdinWatch> input;
  if (options.input.empty()) input.emplace();

  auto outcome = [&] {
    const Redirection in{STDIN_FILENO, isatty(STDIN_FILENO) != 0 ? dev_null_.get() : STDIN_FILENO};
    const Redirection out{STDOUT_FILENO, hidden_->output()};
    const Redirection err{STDERR_FILENO, hidden_->errors()};
    return measure_in(side.directory, options, state_);
  }();
  const std::string errors = hidden_->finish_run();

  PERFTALLY_TRY(outcome);
  if (outcome->interrupted_by == SIGINT) ProcessState::die_of_interrupt();
  if (outcome->interrupted_by != 0) {  // The command may still have exited with 0.
    return Error{Errc::io, fmt::format("signal {} cut a run short", outcome->interrupted_by),
                 "run the comparison again"};
  }
  if (const auto& error = outcome->error) {
    const std::string place = side.directory.empty() ? "" : fmt::format("in {}: ", side.directory);
    return Error{error->code, place + error->cause + last_words(errors), error->fix};
  }
  if (outcome->exit_status != 0 || !outcome->result) {
    return Error{Errc::io,
                 fmt::format("{} exited with {}{}, so its counts say nothing", side.name(),
                             outcome->exit_status, last_words(errors)),
                 "see its output with --show-output; it gets only the variables of --env"};
  }
  if (input && input->consumed()) {
    return objection(
        side.name() + " read from standard input, so the next run would find it drained",
        "give the input with --input FILE, which is opened again for each run");
  }
  if (input) outcome->result->controls.had_input = input->had_input();
  return std::move(*outcome->result);
}

}  // namespace perftally::tool
