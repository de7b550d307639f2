#include "commands/compare/running/operands.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>

#include "base/text.hpp"
#include "launch/environment/path_search.hpp"
#include "os/descriptor.hpp"
#include "os/files/file_tree.hpp"

namespace perftally::tool {
namespace {

Error bad_command(std::string_view text, std::string_view fault, std::string fix) {
  return objection(fmt::format("the command '{}' {}", text, fault), std::move(fix));
}

bool is_one_of(char c, std::string_view set) { return set.find(c) != set.npos; }

/// Looks at the content, since some file systems set the executable bit on every file.
bool starts_like_json(const std::string& path) {
  const os::Descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  std::array<char, 256> bytes{};
  if (read(file.get(), bytes.data(), bytes.size() - 1) <= 0) return false;
  const std::string_view text = os::without_byte_order_mark(bytes.data());
  if (text.starts_with("\xff\xfe{")) return true;  // UTF-16: loading will give a clear error.
  return trim(text).starts_with('{') && trim(trim(text).substr(1)).starts_with('"');
}

/// Gives each command its value of a flag that was given once for all, or once for each.
Result<void> share_out(std::string_view flag, std::span<const std::string> values,
                       std::span<Side* const> commands, std::string Side::*field) {
  if (values.empty()) return {};
  if (commands.empty() || (values.size() != 1 && values.size() != commands.size())) {
    return objection(fmt::format("there are {} of {} for {} command{}", values.size(), flag,
                                 commands.size(), commands.size() == 1 ? "" : "s"),
                     "give one for all commands, or one for each, in their order");
  }
  for (std::size_t index = 0; index < commands.size(); ++index)
    commands[index]->*field = values[index % values.size()];
  return {};
}

/// Quotes and backslashes work as in the shell. Nothing is expanded, and operators are refused.
Result<std::vector<std::string>> split_command(std::string_view text) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (quote != '\'' && text.substr(at).starts_with("\\\n")) {  // The line is continued.
      ++at;
      continue;
    }
    if (quote == 0 && is_one_of(c, " \t\n")) {
      in_word = false;
      continue;
    }
    if (quote == 0 && is_one_of(c, "|&;<>`")) {
      return bad_command(text, fmt::format("has a {}, and no shell runs it", c),
                         c == '<' ? "give the input with --input FILE"
                                  : "quote the character, or write \"sh -c '...'\"");
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    const bool escapes = c == '\\' && at + 1 < text.size() &&
                         (quote == 0 || (quote == '"' && is_one_of(text[at + 1], "\"\\$`")));
    if (escapes) {
      words.back() += text[++at];
    } else if (quote == 0 ? is_one_of(c, "'\"") : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else {
      words.back() += c;
    }
  }
  if (quote != 0) return bad_command(text, fmt::format("lacks a closing {}", quote), "add it");
  if (words.empty() || words.front().empty())
    return bad_command(text, "names no program", "give a command, or a saved result");
  if (words.front().find('=') < words.front().find('/')) {
    return bad_command(text, "starts with a variable, and no shell runs it",
                       "put `env` before it, or use --env for all commands");
  }
  return words;
}

bool names_saved_result(const std::string& operand) {
  struct stat status {};
  if (stat(operand.c_str(), &status) != 0)
    return operand.ends_with(".json") && operand.find(' ') == std::string::npos;
  if (!S_ISREG(status.st_mode)) return S_ISFIFO(status.st_mode);
  // A save or a download that failed may have left an empty file.
  if (status.st_size == 0 && access(locate(operand).c_str(), X_OK) != 0) return true;
  return operand.ends_with(".json") || starts_like_json(operand);
}

Result<Side> side_of(const std::string& operand) {
  if (names_saved_result(operand)) return Side::load(operand);
  auto words = split_command(operand);
  PERFTALLY_TRY(words);
  return Side{.operand = operand, .command = std::move(*words)};
}

}  // namespace

Result<std::vector<Side>> sides_of(const CompareOptions& options) {
  std::vector<std::string> operands = options.operands;
  if (operands.size() == 1 && options.directories.size() > 1)
    operands.resize(options.directories.size(), options.operands.front());
  if (operands.size() < 2) {
    return objection(
        "it takes two to compare",
        "name a baseline and a candidate, as in `perftally compare './old x' './new x'`");
  }
  std::vector<Side> sides;
  for (const std::string& operand : operands) {
    auto side = side_of(operand);
    PERFTALLY_TRY(side);
    sides.push_back(std::move(*side));
  }
  std::vector<Side*> commands;
  for (Side& side : sides) {
    if (!side.saved) commands.push_back(&side);
  }
  PERFTALLY_TRY(share_out("--cwd", options.directories, commands, &Side::directory));
  PERFTALLY_TRY(share_out("--prepare", options.prepare, commands, &Side::prepare));
  PERFTALLY_TRY(share_out("--cleanup", options.cleanup, commands, &Side::cleanup));
  return sides;
}

std::vector<std::string> files_named(const CompareOptions& options) {
  std::vector<std::string> files = options.operands;
  files.push_back(options.input);
  for (const std::string& operand : options.operands) {
    const auto words = split_command(operand);
    if (!words) continue;
    for (const std::string& word : *words) {
      files.push_back(word);
      for (const std::filesystem::path directory : options.directories)
        files.push_back(directory / word);
    }
  }
  return files;
}

void even_out_paths(std::span<Side> sides) {
  const auto has_path = [](const Side& side) {
    return !side.command.empty() && side.command.front().find('/') != std::string::npos;
  };
  std::size_t longest = 0;
  for (const Side& side : sides) {
    if (has_path(side)) longest = std::max(longest, side.command.front().size());
  }
  for (Side& side : sides) {
    if (side.saved || !has_path(side)) continue;
    std::string& path = side.command.front();
    path.insert(path.rfind('/'), longest - path.size(), '/');
  }
}

}  // namespace perftally::tool
