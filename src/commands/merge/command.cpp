// The command line of `perftally merge`.

#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/event_flags.hpp"
#include "cli/stale_files.hpp"
#include "commands/merge/merge.hpp"
#include "os/files/output_file.hpp"

namespace perftally::tool {
namespace {

Result<void> check(std::span<const std::string> files, const std::string& save) {
  if (files.empty()) {
    return Error{Errc::invalid_argument, "there is nothing to merge",
                 "name the files that `perftally stat --save` wrote"};
  }
  if (save.empty()) return {};
  for (const std::string& file : files) {
    if (!os::same_file(file, save)) continue;
    return Error{Errc::invalid_argument, fmt::format("--save would overwrite the input {}", file),
                 "save under a name that is not among the files to merge"};
  }
  return os::check_replaceable(save);
}

Result<void> merge(std::span<char*> arguments, std::optional<StaleFiles>& stale) {
  bool json = false;
  std::string save;
  std::vector<std::string> seen;
  const auto files = parse(
      {.command = "merge",
       .operands = " FILE...",
       .summary = "Sums the results that `stat --save` wrote, as for the ranks of an MPI "
                  "job, and shows their spread.",
       .flags = {json_flag(json),
                 {0, "save", "FILE", "also save the sums, which can be merged again", store(save)}},
       .most_operands = arguments.size(),
       .operands_seen = &seen},
      arguments);
  if (files && !*files) return {};
  stale.emplace(std::vector<std::string>{}, seen, save);
  PERFTALLY_TRY(files);
  PERFTALLY_TRY(check(**files, save));
  const auto merged = tool::merge(**files);
  PERFTALLY_TRY(merged);
  // Save before printing: if the reader closes the pipe, SIGPIPE ends this process.
  if (!save.empty()) PERFTALLY_TRY(os::replace_file(save, saved_result(*merged)));
  return print(json ? saved_result(*merged) : as_text(*merged));
}

}  // namespace

int merge_command(std::span<char*> arguments) {
  std::optional<StaleFiles> stale;
  return exit_status_of(merge(arguments, stale));
}

}  // namespace perftally::tool
