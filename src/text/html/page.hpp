// Builds a self-contained HTML page. Its Content-Security-Policy lets it load nothing, and run only
// our own scripts.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace perftally::tool {

/// A style sheet, script or template that CMake's perftally_embed has compiled in.
struct Asset {
  std::string_view text;
  std::string_view sha256;  ///< In hexadecimal.
};

/// Escapes any bytes for use as the text of an element or of a quoted attribute.
std::string html_text(std::string_view text);

/// `pattern` with each {{name}} replaced. The values are HTML, and are not searched again.
std::string filled(std::string_view pattern,
                   std::initializer_list<std::pair<std::string_view, std::string_view>> values);

/// A <section>. page.js turns it into a tab if it lies in an element of class "tabs".
std::string html_tab(std::string_view title, std::string_view content);

struct HtmlPage {
  std::string title;  ///< Text.
  std::string body;   ///< HTML. The policy forbids style attributes and event handlers in it.
  std::vector<Asset> styles;   ///< Included after page.css.
  std::vector<Asset> scripts;  ///< Included after page.js.
};

std::string html(HtmlPage page);

}  // namespace perftally::tool
