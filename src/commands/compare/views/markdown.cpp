// `compare --markdown`: a comment for a pull request.

#include <fmt/core.h>

#include "base/text.hpp"
#include "commands/compare/views/phrases.hpp"
#include "commands/compare/views/views.hpp"
#include "text/fitting.hpp"

namespace perftally::tool {
namespace {

/// Outside a code span, GitHub and GitLab would turn users' text into mentions, links and emoji.
std::string code_span(std::string_view bytes) {
  const std::string text = for_terminal(bytes);
  std::string fence = "`";
  while (text.find(fence) != std::string::npos) fence += '`';
  const bool padded = fence.size() > 1 || text.empty();
  return fmt::format("{0}{1}{2}{1}{0}", fence, padded ? " " : "", text);
}

bool is_plain_word(std::string_view word) {
  const auto is_plain = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           std::string_view{"+-.,%'"}.find(c) != std::string_view::npos;
  };
  return std::ranges::all_of(word, is_plain) && word.find("www.") == word.npos;
}

/// The length of the quoted command, such as `stat -r 10`, that starts `text`; or 0.
std::size_t quoted_command_size(std::string_view text) {
  const std::size_t close = text.starts_with('`') ? text.find('`', 1) : text.npos;
  if (close == text.npos || close == 1) return 0;
  const std::string_view after = text.substr(close + 1, 1);
  return after.find_first_not_of(" ,:;.") == after.npos ? close + 1 : 0;
}

/// Escapes one of our sentences, which may quote users' text, by putting odd words in code spans.
std::string prose(std::string_view bytes) {
  std::string out;
  while (!bytes.empty()) {
    const std::size_t quoted = quoted_command_size(bytes);
    const std::string_view piece = bytes.substr(0, bytes.find(' '));
    const std::string_view word = piece.substr(0, piece.find_last_not_of(",:;") + 1);
    if (quoted > 0) {
      out += code_span(bytes.substr(1, quoted - 2));
    } else if (word.empty()) {
      out += bytes.front();
    } else {
      out += is_plain_word(word) ? std::string{word} : code_span(word);
    }
    bytes.remove_prefix(quoted > 0 ? quoted : std::max<std::size_t>(word.size(), 1));
  }
  return out;
}

/// Escapes each "|", which would end a cell even inside a code span.
std::string markdown_row(const std::vector<std::string>& cells) {
  std::string line = "|";
  for (const std::string& cell : cells) {
    line += ' ';
    for (std::size_t at = 0; at < cell.size(); ++at) {
      // Parsers disagree on a backslash before an escaped bar, so the two are kept apart.
      if (cell[at] == '|') line += at > 0 && cell[at - 1] == '\\' ? " \\" : "\\";
      line += cell[at];
    }
    line += " |";
  }
  return line + '\n';
}

std::string markdown_row(std::string name, const std::vector<std::string>& figures,
                         std::string last) {
  std::vector<std::string> cells{std::move(name)};
  for (const std::string& figure : figures) cells.push_back(prose(figure));
  cells.push_back(std::move(last));
  return markdown_row(cells);
}

constexpr const char* markdown_rule = "|:--|--:|--:|--:|--:|:--|\n";

std::string changes_markdown(const CandidateResult& result) {
  std::string out =
      markdown_row({"Event", "Baseline", "Candidate", "Change", "95% interval", "Verdict"}) +
      markdown_rule;
  std::string gates;
  for (const CountChange& change : result.changes) {
    const std::string name = code_span(change.quantity().name());
    out += markdown_row(name, cells_of(change), prose(verdict_of(change)));
    if (change.gate != Gate::none)
      gates += fmt::format("- **{}**: {}: {}\n", word_for(change.gate), name,
                           prose(gate_reason(change)));
  }
  return gates.empty() ? out : gates + '\n' + out;
}

std::string functions_markdown(const CandidateResult& result, std::size_t most) {
  const auto shown = top_functions(result, most);
  if (shown.empty()) return "";
  std::string out = fmt::format("\nThe functions whose {} moved most ({} of {}):\n\n",
                                code_span(result.function_event), shown.size(),
                                group_digits(result.functions.size()));
  out += markdown_row({"Function", "Baseline", "Candidate", "Moved", "Change", "Module"}) +
         markdown_rule;
  for (const FunctionChange& function : shown) {
    out += markdown_row(code_span(symbol_to_fit(as_utf8(function.name), 100)), cells_of(function),
                        code_span(function.module));
  }
  return out;
}

}  // namespace

std::string markdown(const Comparison& comparison, std::size_t functions) {
  std::vector<std::string> parts = headline_parts(comparison);
  for (std::string& part : parts) part = prose(part);
  std::string out =
      fmt::format("### perftally compare{}{}\n\n{}\n", comparison.gate == Gate::none ? "" : ": ",
                  word_for(comparison.gate), join(parts, " · "));
  for (const CandidateResult& result : comparison.candidates) {
    out += fmt::format("\n{} against the baseline {}\n\n",
                       code_span(comparison.sides[result.side].name()),
                       code_span(comparison.sides.front().name()));
    out += changes_markdown(result) + functions_markdown(result, functions);
  }
  for (const Error& warning : comparison.warnings)
    out += fmt::format("\n> **Warning:** {}\n", prose(warning.message()));
  for (const std::string& note : comparison.notes) out += fmt::format("\nNote: {}\n", prose(note));
  return out;
}

}  // namespace perftally::tool
