// Describes a command's flags in a table, which drives parsing, help, completion and the manual.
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
  /// The value's placeholder in the help; null if the flag takes no value. The placeholders FILE,
  /// DIR, EVENTS and METRICS turn on shell completion.
  const char* value = nullptr;
  const char* help = nullptr;  ///< Null hides the flag from the help, as for an alias.
  Handler handle;
};

struct Syntax {
  const char* command = nullptr;
  const char* operands = "";
  const char* summary = nullptr;
  std::vector<CliFlag> flags;
  /// If set, parsing stops at the first operand, which begins another program's command line.
  bool wraps_command = false;
  std::size_t most_operands = 0;
  /// If not null, receives the operands even when a flag is wrong.
  std::vector<std::string>* operands_seen = nullptr;
};

/// Handles the flags and returns the operands. Returns nothing if it has printed help instead: for
/// --help, or for a first argument of --manual or --complete. If flags are wrong, returns the first
/// error but still handles the rest, so that the caller knows the output files.
Result<std::optional<std::vector<std::string>>> parse(const Syntax& syntax,
                                                      std::span<char*> arguments);

CliFlag::Handler set(bool& target, bool value = true);
CliFlag::Handler store(std::string& target);
/// For a flag that may be repeated, each time with a comma-separated list.
CliFlag::Handler append_list(std::string& target);

/// `text` as a whole number from `least` to `most`.
Result<std::int64_t> whole_number(std::string_view text, std::int64_t least, std::int64_t most);

/// Stores the result of `parser`, which takes the flag's value and returns a Result.
template <class Target, class Parser>
CliFlag::Handler store_parsed(Target& target, Parser parser) {
  return [&target, parser](const std::string& text) -> Result<void> {
    auto parsed = parser(text);
    PERFTALLY_TRY(parsed);
    target = static_cast<Target>(std::move(*parsed));
    return {};
  };
}

/// Stores a whole number from `least` to `most` in an integer or a std::chrono::duration.
template <class Target>
CliFlag::Handler store_number(Target& target, std::int64_t least, std::int64_t most) {
  return store_parsed(target,
                      [=](std::string_view text) { return whole_number(text, least, most); });
}

}  // namespace perftally::tool
