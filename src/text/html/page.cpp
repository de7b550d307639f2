#include "text/html/page.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace perftally::tool {
namespace {

constexpr Asset page_html =
#include "text/html/page.html.inc"
    ;
constexpr Asset page_css =
#include "text/html/page.css.inc"
    ;
constexpr Asset page_js =
#include "text/html/page.js.inc"
    ;

/// Three hexadecimal digits make two of base64.
std::string base64_of_sha256(std::string_view hex) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const std::string padded = std::string{hex} + "00";
  std::string text;
  for (std::size_t at = 0; at < padded.size(); at += 3) {
    const std::uint64_t bits = parse_unsigned(padded.substr(at, 3), 16).value_or(0);
    text += {digits[bits >> 6], digits[bits & 63]};
  }
  text.back() = '=';
  return text;
}

struct Elements {
  std::string html;
  std::string sources;  ///< Their hashes, by which the Content-Security-Policy allows them.
};

Elements elements(std::string_view tag, const std::vector<Asset>& assets) {
  Elements all;
  for (const Asset& asset : assets) {
    all.html += fmt::format("<{0}>{1}</{0}>\n", tag, asset.text);
    all.sources += fmt::format(" 'sha256-{}'", base64_of_sha256(asset.sha256));
  }
  return all;
}

}  // namespace

std::string html_text(std::string_view text) {
  std::string escaped;
  for (const char c : for_terminal(text)) {
    if (std::string_view{"&<>\"'"}.find(c) == std::string_view::npos) {
      escaped += c;
    } else {
      escaped += fmt::format("&#{};", int{c});
    }
  }
  return escaped;
}

std::string filled(std::string_view pattern,
                   std::initializer_list<std::pair<std::string_view, std::string_view>> values) {
  std::string out;
  for (std::size_t open = 0; (open = pattern.find("{{")) != pattern.npos;) {
    const std::size_t close = pattern.find("}}", open);
    if (close == pattern.npos) break;
    out += pattern.substr(0, open);
    for (const auto& [name, value] : values) {
      if (name == pattern.substr(open + 2, close - open - 2)) out += value;
    }
    pattern.remove_prefix(close + 2);
  }
  return out += pattern;
}

std::string html_tab(std::string_view title, std::string_view content) {
  return fmt::format("<section>\n<h2>{}</h2>\n{}</section>\n", html_text(title), content);
}

std::string html(HtmlPage page) {
  page.styles.insert(page.styles.begin(), page_css);
  page.scripts.insert(page.scripts.begin(), page_js);
  const Elements styles = elements("style", page.styles);
  const Elements scripts = elements("script", page.scripts);
  return filled(page_html.text, {{"style_sources", styles.sources},
                                 {"script_sources", scripts.sources},
                                 {"title", html_text(page.title)},
                                 {"styles", styles.html},
                                 {"body", page.body},
                                 {"scripts", scripts.html}});
}

}  // namespace perftally::tool
