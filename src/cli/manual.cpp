#include "cli/manual.hpp"

#include <fmt/core.h>

namespace perftally::tool {
namespace {

/// Escapes `text` for roff, and sets `code` in bold. Roff would alter a bare - or '.
std::string as_roff(std::string_view text) {
  constexpr std::string_view special = "\\-'\n";
  constexpr const char* escapes[] = {"\\e", "\\-", "\\(aq", " "};
  std::string out = text.starts_with('.') ? "\\&" : "";
  bool in_code = false;
  for (const char letter : text) {
    if (letter == '`') {
      in_code = !in_code;
      out += in_code ? "\\fB" : "\\fR";
    } else if (const std::size_t at = special.find(letter); at != std::string_view::npos) {
      out += escapes[at];
    } else {
      out += letter;
    }
  }
  return out;
}

std::string manual_entry(const CliFlag& flag) {
  std::string out = ".TP\n";
  if (flag.letter != 0) out += fmt::format(R"(\fB\-{}\fR, )", flag.letter);
  out += fmt::format(R"(\fB\-\-{}\fR)", as_roff(flag.name));
  if (flag.value != nullptr)
    out += fmt::format(R"({}\fI{}\fR)", flag.value[0] == '[' ? "" : " ", as_roff(flag.value));
  return fmt::format("{}\n{}\n", out, as_roff(flag.help));
}

}  // namespace

std::string manual_sections(const Syntax& syntax) {
  std::string out =
      fmt::format(".SH SYNOPSIS\n.B perftally {}\n[FLAGS]{}\n.SH DESCRIPTION\n{}\n.SH OPTIONS\n",
                  as_roff(syntax.command), as_roff(syntax.operands), as_roff(syntax.summary));
  for (const CliFlag& flag : syntax.flags) {
    if (flag.help != nullptr) out += manual_entry(flag);
  }
  return out + manual_entry({'h', "help", nullptr, "list the flags"});
}

}  // namespace perftally::tool
