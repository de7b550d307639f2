// The entry point of the tool: picks the command, and reports running out of memory.
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <exception>
#include <perftally/perftally.hpp>
#include <vector>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "events/names/suggest.hpp"
#include "launch/child.hpp"
#include "text/tables/table.hpp"

namespace perftally::tool {
namespace {

struct Command {
  std::string_view name;
  std::string_view summary;
  int (*run)(std::span<char*>);
  int failure = exit_failure;  ///< The exit status if perftally itself fails.
};

constexpr Command commands[] = {
    {"stat", "count a command, or running processes", stat_command, exit_own_failure},
    {"compare", "say how counts changed between commands or saved results", compare_command},
    {"run", "give a program that counts for itself a PMU", run_command, exit_own_failure},
    {"record", "sample a command, or running processes, into perf.data", record_command,
     exit_own_failure},
    {"report", "show where the samples of a perf.data file fell", report_command},
    {"script", "print the samples of a perf.data file, one by one", script_command},
    {"metrics", "evaluate metrics from counts that were saved", metrics_command},
    {"serve", "export the counts of CPUs and cgroups to Prometheus", serve_command},
    {"merge", "sum saved results, and show their spread over ranks", merge_command},
    {"list", "list the events that can be asked for", list_command},
    {"plan", "show how events would be encoded and grouped", plan_command},
    {"doctor", "say what works here, and how to fix the rest", doctor_command},
    {"selftest", "check this machine's counters against known answers", selftest_command},
};

std::string help_text() {
  TextTable table{.columns = {{}, {}}};
  for (const Command& command : commands)
    table.add({std::string{command.name}, std::string{command.summary}});
  return "Usage: perftally COMMAND [FLAGS]\nCounts what a CPU did while it ran a program.\n\n" +
         table.text() +
         "\nTry `perftally stat -- ls`, `perftally COMMAND --help` or `perftally --version`.\n";
}

/// If a standard descriptor were closed, the next file that we open would take its number. The
/// placeholder is close-on-exec, so a launched command still finds the descriptor closed.
void hold_standard_descriptors() {
  for (int fd = 0; fd <= 2; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR | O_CLOEXEC);
  }
}

/// Runs the command, and turns running out of memory on any thread into an ordinary failure.
int run_within_memory(const Command& command, std::span<char*> arguments) {
  static const auto report = [] {  // Must not allocate.
    constexpr std::string_view message =
        "perftally: out of memory\n"
        "  fix: raise the limit (ulimit -v, or the container's), or give a smaller input\n";
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message.data(), message.size());
  };
  // An exception on another thread, or in a destructor, never reaches the catch below.
  static const int status = command.failure;
  static const std::terminate_handler usual = std::set_terminate([] {
    try {
      if (std::current_exception()) throw;
    } catch (const std::bad_alloc&) {
      report();
      _exit(status);
    } catch (...) {
      usual();
    }
    usual();
  });
  try {
    return command.run(arguments);
  } catch (const std::bad_alloc&) {
    report();
    return status;
  }
}

int dispatch(std::span<char*> arguments) {
  hold_standard_descriptors();
  const std::string_view name = arguments.size() > 1 ? arguments[1] : "";
  if (name == "--help" || name == "-h" || name == "help") return finish(help_text());
  if (name == "--version" || name == "version")
    return finish(fmt::format("perftally {}\n", version()));

  std::vector<std::string> names;
  for (const Command& command : commands) {
    if (command.name == name) return run_within_memory(command, arguments.subspan(1));
    names.emplace_back(command.name);
  }
  constexpr const char* otherwise = "see `perftally --help`, or try `perftally stat -- ls`";
  if (name.empty()) return fail({Errc::invalid_argument, "no command was given", otherwise});
  return fail({Errc::invalid_argument, fmt::format("unknown command '{}'", name),
               events::suggest(name, names, otherwise)});
}

}  // namespace
}  // namespace perftally::tool

int main(int argc, char** argv) {
  return perftally::tool::dispatch({argv, static_cast<std::size_t>(argc)});
}
