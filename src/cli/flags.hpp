// A command's flags as a table, parsed by getopt_long.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/result.hpp"

namespace perftally::tool {

struct CliFlag {
  using Handler = std::function<Result<void>(const std::string& value)>;

  char letter = 0;  ///< 0 when it has no short form.
  const char* name = nullptr;
  /// What to call its value; null when it takes none. Shells complete a FILE, DIR, EVENTS or
  /// METRICS.
  const char* value = nullptr;
  const char* help = nullptr;  ///< Null hides it: another spelling of a flag.
  Handler handle;
};

struct Syntax {
  const char* command = nullptr;
  const char* operands = "";
  const char* summary = nullptr;
  std::vector<CliFlag> flags;
  /// The first operand starts a command, whose flags are its own.
  bool wraps_command = false;
  std::size_t most_operands = 0;
  /// If not null, it gets the operands even when a flag is wrong.
  std::vector<std::string>* operands_seen = nullptr;
};

/// The operands; or nothing, when help was asked for and has been printed. A first argument of
/// --manual or --complete asks for it in the form of manual.hpp or completion.hpp. The error is
/// that of the first wrong flag; the others are still handled, so that the output files are known.
Result<std::optional<std::vector<std::string>>> parse(const Syntax& syntax,
                                                      std::span<char*> arguments);

CliFlag::Handler set(bool& target, bool value = true);
CliFlag::Handler store(std::string& target);
/// For a flag that may be repeated, each time with a comma-separated list.
CliFlag::Handler append_list(std::string& target);

/// `text` as a whole number from `least` to `most`.
Result<std::int64_t> whole_number(std::string_view text, std::int64_t least, std::int64_t most);

}  // namespace perftally::tool
