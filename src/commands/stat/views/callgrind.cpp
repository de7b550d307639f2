// Writes counts by function in Callgrind's format: https://valgrind.org/docs/manual/cl-format.html

#include <fmt/core.h>

#include <cctype>
#include <perftally/perftally.hpp>

#include "base/text.hpp"
#include "commands/stat/views/views.hpp"
#include "results/function_sums.hpp"

namespace perftally::tool {
namespace {

/// The format allows only letters and digits: "conditional-branches:u" is "conditionalBranchesU".
std::string callgrind_event(std::string_view event) {
  std::string name;
  bool starts_word = false;
  for (const char byte : event) {
    const auto letter = static_cast<unsigned char>(byte);
    const bool kept = std::isalnum(letter) != 0;
    if (kept) name += starts_word ? static_cast<char>(std::toupper(letter)) : byte;
    starts_word = !kept;
  }
  return name;
}

}  // namespace

std::string callgrind(const RunResult& result) {
  const std::vector<Count> totals = split_by_function(result);
  std::string out = fmt::format("# callgrind format\nversion: 1\ncreator: perftally {}\ncmd: {}\n",
                                version(), printable(as_utf8(join(result.command, " "))));
  for (const Note& note : result.notes)
    out += fmt::format("desc: Note: {}\n", for_terminal(note.text));
  out += "positions: line\nevents:";
  for (const Count& total : totals) out += ' ' + callgrind_event(total.event());
  out += "\nsummary:";
  for (const Count& total : totals) out += fmt::format(" {}", total.measurement().value);
  out += "\n\nfl=???\n";

  std::map<std::string_view, std::size_t> modules_with;
  for (const FunctionCounts& function : result.functions) ++modules_with[function.name];
  std::map<std::string_view, std::size_t> module_ids;
  std::size_t function_id = 0;
  // Every name gets an id. Otherwise a name that starts with "(" would be read as an id.
  for (const FunctionCounts& function : result.functions) {
    const std::string module = printable(function.module);
    const auto [entry, is_new] = module_ids.try_emplace(function.module, module_ids.size() + 1);
    out += fmt::format("\nob=({}){}\n", entry->second, is_new ? ' ' + module : "");
    // callgrind_annotate would add up functions of the same name from different modules.
    out += fmt::format("fn=({}) {}{}\n0", ++function_id, printable(function.name),
                       modules_with[function.name] > 1 ? " in " + module : "");
    for (const Count& total : totals) out += fmt::format(" {}", function.counts.at(total.event()));
    out += '\n';
  }
  return out;
}

}  // namespace perftally::tool
