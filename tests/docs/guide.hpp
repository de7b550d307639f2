// Turns a guide into a shell script, and checks the script's output against the guide.
// docs/internals/testing.md says how to write a guide so that this works.
#pragma once

#include "docs/markdown.hpp"

namespace perftally::testing {

/// Whether `actual` has the lines of `shown`, apart from numbers and the width of spaces.
/// A shown line of "..." stands for any number of lines.
bool has_shape(const Lines& shown, const Lines& actual);

class Guide {
 public:
  /// `page` is relative to the checkout.
  explicit Guide(const std::string& page);

  /// Writes the guide's programs and runs its commands, in order and in one shell.
  [[nodiscard]] const std::string& script() const { return script_; }

  /// Fails the running test unless each command succeeded and printed what the guide shows.
  /// A command may fail if the guide goes on to show its status with `echo $?`.
  void check(const std::string& script_output) const;

 private:
  struct ShownCommand {
    std::string text;
    Lines output;
  };

  void add_program(const CodeBlock& block);
  void add_commands(const CodeBlock& block);

  std::string script_;
  std::vector<ShownCommand> commands_;
};

}  // namespace perftally::testing
