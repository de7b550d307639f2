#include "cli/console.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "base/text.hpp"
#include "os/files/output_file.hpp"

namespace perftally::tool {

Result<void> print(std::string_view text) {
  return os::write_all(STDOUT_FILENO, text, "the output");
}

int fail(const Error& error, int status) {
  std::string text = fmt::format("perftally: {}\n", for_terminal(error.cause));
  if (!error.fix.empty()) text += fmt::format("  fix: {}\n", for_terminal(error.fix));
  static_cast<void>(
      os::write_all(STDERR_FILENO, text, "the error"));  // No way to report a failure.
  return status;
}

void warn(const Error& error) { fail({error.code, "warning: " + error.cause, error.fix}); }

int finish(std::string_view text) { return exit_status_of(print(text)); }

int exit_status_of(const Result<int>& status, int failure) {
  return status ? *status : fail(status.error(), failure);
}

int exit_status_of(const Result<void>& done) { return done ? 0 : fail(done.error()); }

}  // namespace perftally::tool
