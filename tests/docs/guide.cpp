#include "docs/guide.hpp"

#include <gtest/gtest.h>

#include <regex>
#include <span>
#include <sstream>

#include "support/shell.hpp"

namespace perftally::testing {
namespace {

/// The script prints this byte after each command's output, and again after its exit status.
constexpr char separator = '\036';

std::string shape_of(const std::string& line) {
  static const std::regex number{R"([0-9][0-9,.]*( [kMG]\b| [KM]iB)?)"};
  static const std::regex spaces{" +"};
  return std::regex_replace(' ' + std::regex_replace(line, number, "0") + ' ', spaces, " ");
}

bool shapes_match(std::span<const std::string> shown, std::span<const std::string> actual) {
  if (shown.empty()) return actual.empty();
  if (shown.front() == "...") {
    return shapes_match(shown.subspan(1), actual) ||
           (!actual.empty() && shapes_match(shown, actual.subspan(1)));
  }
  return !actual.empty() && shape_of(shown.front()) == shape_of(actual.front()) &&
         shapes_match(shown.subspan(1), actual.subspan(1));
}

}  // namespace

bool has_shape(const Lines& shown, const Lines& actual) { return shapes_match(shown, actual); }

Guide::Guide(const std::string& page) {
  for (const CodeBlock& block : read_markdown(source_directory() + '/' + page).blocks) {
    if (block.line_before.starts_with("<!-- not tested: ")) continue;
    if (block.language == "console") {
      add_commands(block);
    } else if (block.language == "cpp") {
      add_program(block);
    } else if (block.language != "yaml" && block.language != "promql") {
      ADD_FAILURE() << page << " has a `" << block.language << "` block, which would not be run";
    }
  }
  EXPECT_FALSE(commands_.empty()) << page << " has no commands";
}

void Guide::add_program(const CodeBlock& block) {
  static const std::regex file_name{R"(// (\w+\.[ch]pp))"};
  std::smatch name;
  ASSERT_TRUE(!block.lines.empty() && std::regex_match(block.lines.front(), name, file_name))
      << "a program must begin with its name, as in `// main.cpp`";
  script_ += "cat >" + name.str(1) + " <<'END_OF_PROGRAM'\n";
  for (const std::string& line : block.lines) script_ += line + '\n';
  script_ += "END_OF_PROGRAM\n";
}

void Guide::add_commands(const CodeBlock& block) {
  std::vector<ShownCommand> commands;
  for (const std::string& line : block.lines) {
    if (line.starts_with("$ ")) {
      commands.push_back({line.substr(2), {}});
      continue;
    }
    ASSERT_FALSE(commands.empty()) << "output before any command: " << line;
    if (commands.back().text.ends_with('\\')) {
      commands.back().text += '\n' + line;
    } else {
      commands.back().output.push_back(line);
    }
  }
  for (const ShownCommand& command : commands) {
    // `(exit ...)` restores $? for the next command.
    script_ += "{ " + command.text + "\n} 2>&1\nstatus=$?; printf '" + separator + "%s" +
               separator + "' $status; (exit $status)\n";
    commands_.push_back(command);
  }
}

void Guide::check(const std::string& script_output) const {
  std::istringstream stream{script_output};
  for (std::size_t index = 0; index < commands_.size(); ++index) {
    const ShownCommand& command = commands_[index];
    std::string output;
    std::string status;
    std::getline(stream, output, separator);
    ASSERT_TRUE(std::getline(stream, status, separator)) << "did not finish: " << command.text;
    SCOPED_TRACE("$ " + command.text + '\n' + output);

    const bool status_is_shown =
        index + 1 < commands_.size() && commands_[index + 1].text == "echo $?";
    EXPECT_EQ(Lines{status}, status_is_shown ? commands_[index + 1].output : Lines{"0"});
    EXPECT_PRED2(has_shape, command.output, split_lines(output));
  }
}

}  // namespace perftally::testing
