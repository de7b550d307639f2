#include "cli/flags.hpp"

#include <fmt/core.h>
#include <getopt.h>

#include <algorithm>

#include "base/text.hpp"
#include "cli/completion.hpp"
#include "cli/console.hpp"
#include "events/names/suggest.hpp"
#include "text/tables/table.hpp"

namespace perftally::tool {
namespace {

constexpr int first_long_code = 256;

std::string help_text(const Syntax& syntax) {
  std::string out = fmt::format("Usage: perftally {} [FLAGS]{}\n{}\n\n", syntax.command,
                                syntax.operands, wrap(syntax.summary, 0));
  const TextTable table{{{.width = 30}}};
  for (const CliFlag& flag : syntax.flags) {
    if (flag.help == nullptr) continue;
    const std::string forms =
        fmt::format("{}--{} {}", flag.letter != 0 ? fmt::format("-{}, ", flag.letter) : "    ",
                    flag.name, flag.value != nullptr ? flag.value : "");
    out += labelled(table.padded({forms}), flag.help);
  }
  return out;
}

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

/// The synopsis, description and options of the command's manual page, in roff.
/// cmake/WriteManual.cmake adds the rest.
std::string manual_sections(const Syntax& syntax) {
  std::string out =
      fmt::format(".SH SYNOPSIS\n.B perftally {}\n[FLAGS]{}\n.SH DESCRIPTION\n{}\n.SH OPTIONS\n",
                  as_roff(syntax.command), as_roff(syntax.operands), as_roff(syntax.summary));
  for (const CliFlag& flag : syntax.flags) {
    if (flag.help != nullptr) out += manual_entry(flag);
  }
  return out + manual_entry({'h', "help", nullptr, "list the flags"});
}

Error unknown_flag(const Syntax& syntax, std::string_view given) {
  given = given.substr(0, given.find('='));
  std::vector<std::string> names;
  names.reserve(syntax.flags.size());
  for (const CliFlag& flag : syntax.flags) names.push_back(fmt::format("--{}", flag.name));
  if (std::ranges::count(names, given) > 0) {
    return {Errc::invalid_argument, fmt::format("{} takes no value", given), "drop the value"};
  }
  const std::string otherwise = fmt::format("see `perftally {} --help`", syntax.command);
  return {Errc::invalid_argument, fmt::format("unknown flag {}", given),
          given.starts_with("--") ? events::suggest(given, names, otherwise) : otherwise};
}

struct GetoptTables {
  std::string letters;
  std::vector<option> names;

  explicit GetoptTables(const Syntax& syntax) : letters(syntax.wraps_command ? "+:h" : "-:h") {
    for (const CliFlag& flag : syntax.flags) {
      if (flag.letter != 0) letters += fmt::format("{}{}", flag.letter, flag.value ? ":" : "");
      names.push_back({flag.name, flag.value ? required_argument : no_argument, nullptr,
                       first_long_code + static_cast<int>(names.size())});
    }
    names.push_back({"help", no_argument, nullptr, 'h'});
    names.push_back({});
  }
};

/// Handles one flag. `code` is what getopt_long returned for the argument `word`.
Result<void> apply(const Syntax& syntax, int code, std::string_view word) {
  const bool is_long = word.starts_with("--");
  const std::string spelled =
      is_long ? std::string{word.substr(0, word.find('='))}
              : fmt::format("-{}", static_cast<char>(code == '?' || code == ':' ? optopt : code));
  if (code == '?') return unknown_flag(syntax, spelled);
  const int wanted = code == ':' ? optopt : code;
  const CliFlag& flag = is_long ? syntax.flags[static_cast<std::size_t>(wanted - first_long_code)]
                                : *std::ranges::find(syntax.flags, wanted, &CliFlag::letter);
  // Refuse abbreviations, since adding a flag later could make one ambiguous.
  if (is_long && spelled.substr(2) != flag.name) return unknown_flag(syntax, spelled);
  if (flag.value != nullptr && (code == ':' || *optarg == '\0')) {
    return Error{Errc::invalid_argument, fmt::format("{} needs a value", spelled),
                 fmt::format("write {} {}", spelled, flag.value)};
  }
  const auto handled = flag.handle(flag.value != nullptr ? optarg : "");
  if (handled) return {};
  return Error{handled.error().code, fmt::format("{}: {}", spelled, handled.error().cause),
               handled.error().fix};
}

/// Answers --complete, which the shells pass, and --manual, which the build passes.
std::optional<std::string> describe_syntax(const Syntax& syntax, std::span<char*> arguments) {
  const std::string_view first = arguments.size() > 1 ? arguments[1] : "";
  if (first == "--complete") return complete_words(syntax, arguments.subspan(2));
  if (first == "--manual") return manual_sections(syntax);
  return std::nullopt;
}

}  // namespace

Result<std::optional<std::vector<std::string>>> parse(const Syntax& syntax,
                                                      std::span<char*> arguments) {
  if (const auto description = describe_syntax(syntax, arguments)) {
    PERFTALLY_TRY(print(*description));
    return {std::nullopt};
  }
  const GetoptTables tables{syntax};
  std::vector<std::string> operands;
  Result<void> applied;
  for (;;) {
    const auto word = static_cast<std::size_t>(optind);
    const int code = getopt_long(static_cast<int>(arguments.size()), arguments.data(),
                                 tables.letters.c_str(), tables.names.data(), nullptr);
    if (code == -1) break;
    if (code == 'h') {
      if (!applied) continue;
      PERFTALLY_TRY(print(help_text(syntax)));
      return {std::nullopt};
    }
    if (code == 1) {
      operands.emplace_back(optarg);
    } else if (auto one = apply(syntax, code, arguments[word]); applied) {
      applied = std::move(one);
    }
  }
  operands.insert(operands.end(), arguments.begin() + optind, arguments.end());
  if (syntax.operands_seen != nullptr) *syntax.operands_seen = operands;
  PERFTALLY_TRY(applied);
  if (!syntax.wraps_command && operands.size() > syntax.most_operands) {
    return Error{Errc::invalid_argument,
                 fmt::format("unexpected argument '{}'", operands[syntax.most_operands]),
                 fmt::format("see `perftally {} --help`", syntax.command)};
  }
  return {std::move(operands)};
}

CliFlag::Handler set(bool& target, bool value) {
  return [&target, value](const std::string&) { return target = value, Result<void>{}; };
}

CliFlag::Handler store(std::string& target) {
  return [&target](const std::string& value) { return target = value, Result<void>{}; };
}

CliFlag::Handler append_list(std::string& target) {
  return [&target](const std::string& value) {
    target += (target.empty() ? "" : ",") + value;
    return Result<void>{};
  };
}

Result<std::int64_t> whole_number(std::string_view text, std::int64_t least, std::int64_t most) {
  const auto number = parse_signed(trim(text));
  if (number && *number >= least && *number <= most) return *number;
  return Error{Errc::invalid_argument, fmt::format("cannot use '{}'", text),
               fmt::format("give a whole number from {} to {}", least, most)};
}

}  // namespace perftally::tool
