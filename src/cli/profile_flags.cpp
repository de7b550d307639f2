#include "cli/profile_flags.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "cli/console.hpp"

namespace perftally::tool {
namespace {

Result<void> check(const char* flag, const std::string& path, mode_t type, const char* fix) {
  if (path.empty()) return {};
  const std::string action = fmt::format("cannot use {} {}", flag, path);
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || access(path.c_str(), R_OK) != 0)
    return system_error(errno, action, fix);
  if ((status.st_mode & S_IFMT) == type) return {};
  return Error{Errc::invalid_argument,
               action + (type == S_IFDIR ? ": not a directory" : ": not a regular file"), fix};
}

}  // namespace

std::vector<CliFlag> ProfileFlags::around(const std::vector<CliFlag>& own) {
  std::vector<CliFlag> flags{
      {'i', "input", "FILE",
       "the recording, or - (default: a pipe on standard input, or perf.data)", store(input)}};
  flags.insert(flags.end(), own.begin(), own.end());
  flags.push_back(
      {0, "symfs", "DIR", "look for programs and libraries under DIR", store(symbols.root)});
  flags.push_back({0, "kallsyms", "FILE", "a copy of the recorded kernel's /proc/kallsyms",
                   store(symbols.kallsyms)});
  flags.push_back(
      {0, "no-inline", nullptr, "leave inlined functions out", set(symbols.inlines, false)});
  flags.push_back({0, "inline", nullptr, nullptr, set(symbols.inlines)});
  return flags;
}

std::string ProfileFlags::path() const {
  if (!input.empty()) return input;
  struct stat status {};
  return fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode) ? "-" : "perf.data";
}

Result<perfdata::Reader> ProfileFlags::open() const {
  PERFTALLY_TRY(check("--symfs", symbols.root, S_IFDIR,
                      "name a directory that holds the recorded machine's files"));
  PERFTALLY_TRY(check("--kallsyms", symbols.kallsyms, S_IFREG,
                      "name a copy of the recorded machine's /proc/kallsyms"));
  return perfdata::Reader::open(path());
}

int status_of(const std::function<Result<void>()>& command) {
  std::signal(SIGXFSZ, SIG_IGN);  // Exceeding `ulimit -f` must be an error, not a kill.
  return exit_status_of(command());
}

}  // namespace perftally::tool
