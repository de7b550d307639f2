// Splits a Markdown page into its prose and its fenced code blocks.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace perftally::testing {

using Lines = std::vector<std::string>;

struct CodeBlock {
  std::string language;
  std::string line_before;  ///< The line above the opening fence.
  Lines lines;
};

struct MarkdownPage {
  Lines prose;
  std::vector<CodeBlock> blocks;
};

Lines split_lines(const std::string& text);

/// Fails the running test if the file cannot be opened.
MarkdownPage read_markdown(const std::filesystem::path& file);

}  // namespace perftally::testing
