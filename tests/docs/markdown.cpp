#include "docs/markdown.hpp"

#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

namespace perftally::testing {

Lines split_lines(const std::string& text) {
  std::istringstream stream{text};
  Lines lines;
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

MarkdownPage read_markdown(const std::filesystem::path& file) {
  std::ifstream stream{file};
  EXPECT_TRUE(stream) << "cannot open " << file;
  MarkdownPage page;
  bool in_block = false;
  for (std::string line, previous; std::getline(stream, line); previous = line) {
    if (line.starts_with("```")) {
      in_block = !in_block;
      if (in_block) page.blocks.push_back({line.substr(3), previous, {}});
    } else {
      (in_block ? page.blocks.back().lines : page.prose).push_back(line);
    }
  }
  return page;
}

}  // namespace perftally::testing
