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
  std::string text = fmt::format("perftally: {}\n", printable(as_utf8(error.cause)));
  if (!error.fix.empty()) text += fmt::format("  fix: {}\n", printable(as_utf8(error.fix)));
  static_cast<void>(os::write_all(STDERR_FILENO, text, "the error"));  // Nowhere left to complain.
  return status;
}

void warn(const Error& error) { fail({error.code, "warning: " + error.cause, error.fix}); }

int finish(std::string_view text) {
  const auto printed = print(text);
  return printed ? 0 : fail(printed.error());
}

}  // namespace perftally::tool
