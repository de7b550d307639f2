// Checks that the links in the Markdown pages lead somewhere, and that the paths they name exist.

#include <gmock/gmock.h>

#include <regex>
#include <set>

#include "docs/markdown.hpp"
#include "support/shell.hpp"

namespace perftally::testing {
namespace {

namespace fs = std::filesystem;

fs::path checkout() { return source_directory(); }

std::vector<fs::path> all_pages() {
  std::vector<fs::path> pages{checkout() / "README.md", checkout() / "CHANGELOG.md"};
  for (const fs::path file : fs::recursive_directory_iterator{checkout() / "docs"}) {
    if (file.extension() == ".md") pages.push_back(file);
  }
  return pages;
}

/// The first capture of each match of `pattern` in `lines`.
Lines captures(const Lines& lines, const std::regex& pattern) {
  Lines found;
  for (const std::string& line : lines) {
    for (std::sregex_iterator match{line.begin(), line.end(), pattern}, end; match != end; ++match)
      found.push_back(match->str(1));
  }
  return found;
}

Lines relative_links(const fs::path& page) {
  static const std::regex link{R"(\]\((?!https?:)([^)\s]+)\))"};
  return captures(read_markdown(page).prose, link);
}

/// The file that a link on `page` leads to.
fs::path target_of(const std::string& link, const fs::path& page) {
  const std::string path = link.substr(0, link.find('#'));
  return path.empty() ? page : (page.parent_path() / path).lexically_normal();
}

/// The anchors that GitHub gives the page's headings.
Lines anchors_of(const fs::path& page) {
  static const std::regex heading{"^#+ (.*)"};
  static const std::regex punctuation{R"([^\w -])"};
  Lines anchors = captures(read_markdown(page).prose, heading);
  for (std::string& anchor : anchors) {
    anchor = std::regex_replace(anchor, punctuation, "");
    for (char& c : anchor) c = c == ' ' ? '-' : static_cast<char>(std::tolower(c));
  }
  return anchors;
}

TEST(Docs, LinksAndAnchorsResolve) {
  for (const fs::path& page : all_pages()) {
    for (const std::string& link : relative_links(page)) {
      const fs::path target = target_of(link, page);
      const std::size_t hash = link.find('#');
      if (!fs::exists(target)) {
        ADD_FAILURE() << page << " links to a missing file: " << link;
      } else if (hash != std::string::npos) {
        EXPECT_THAT(anchors_of(target), ::testing::Contains(link.substr(hash + 1))) << page;
      }
    }
  }
}

TEST(Docs, TheIndexListsEveryPage) {
  const fs::path index = checkout() / "docs/README.md";
  std::set<fs::path> listed{index};
  for (const std::string& link : relative_links(index)) listed.insert(target_of(link, index));
  for (const fs::path& page : all_pages()) {
    EXPECT_TRUE(page.parent_path() == checkout() || listed.contains(page)) << page;
  }
}

TEST(Docs, PathsOfTheRepositoryExist) {
  // A path that goes on with a capital or a wildcard, as `src/commands/NAME/` does, is a pattern.
  // Only its leading folders are checked.
  const std::regex path{R"((?:^|[\s`(])((?:cmake|data|docs|examples|include|kmod|packaging|)"
                        R"(scripts|src|tests|translator)/(?:[a-z0-9_-]+/)*)"
                        R"((?:[a-z0-9_-]+(?:\.\w+)*(?![\w*{-]))?))"};
  const std::set<std::string> built{"kmod/perftally.ko"};
  for (const fs::path& file : all_pages()) {
    const MarkdownPage page = read_markdown(file);
    Lines lines = page.prose;
    for (const CodeBlock& block : page.blocks)
      lines.insert(lines.end(), block.lines.begin(), block.lines.end());
    for (const std::string& name : captures(lines, path)) {
      // A header and its source file may be named together, with no extension.
      EXPECT_TRUE(fs::exists(checkout() / name) || fs::exists(checkout() / (name + ".hpp")) ||
                  built.contains(name))
          << file << " names " << name;
    }
  }
}

TEST(Docs, PagesThatTheCodeNamesExist) {
  const Ran ran = shell(TempDir{}, R"sh(cd "$SOURCE"
      grep -rIohE '\bdocs/[a-z/-]+\.md' bench cmake data examples include kmod packaging scripts \
        src tests translator | sort -u)sh");
  const Lines pages = split_lines(ran.out);
  EXPECT_FALSE(pages.empty()) << ran;
  for (const std::string& page : pages) EXPECT_TRUE(fs::exists(checkout() / page)) << page;
}

}  // namespace
}  // namespace perftally::testing
