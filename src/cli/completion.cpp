#include "cli/completion.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "cli/metric_listing.hpp"
#include "events/catalog.hpp"

namespace perftally::tool {
namespace {

/// Collects the completions of the word that is being typed.
class Completions {
 public:
  /// The word's first `settled` characters stay as they are.
  Completions(std::string_view word, std::size_t settled)
      : head_(word.substr(0, settled)), typed_(word.substr(settled)) {}

  void add(std::string_view name, std::string_view meaning) {
    if (!name.starts_with(typed_)) return;
    text_ += fmt::format("{}{}\t{}\n", head_, printable(name), printable(meaning));
  }

  [[nodiscard]] std::string_view typed() const { return typed_; }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string_view head_;
  std::string_view typed_;
  std::string text_ = "words\n";
};

void offer_events(Completions& found) {
  const events::Machine machine = events::Machine::host();
  const auto catalog = events::Catalog::open(machine);
  if (!catalog) return;
  for (const events::Listing& event : catalog->list(found.typed()))
    found.add(event.name, event.description);
}

void offer_metrics(Completions& found) {
  const events::Machine machine = events::Machine::host();
  const auto listed = list_metrics(machine, "", {}, "");
  if (!listed) return;
  for (const auto& metric : listed->metrics)
    found.add(metric.definition->name, metric.definition->description);
  for (const std::string& group : listed->groups) found.add(group, "a group of metrics");
}

/// Offers the engines that the flag's help text names: those that the command can use.
void offer_engines(Completions& found, std::string_view help) {
  for (const char* engine : {"auto", "perf", "soft", "direct", "bpf"}) {
    if (help.find(engine) != std::string_view::npos) found.add(engine, "");
  }
}

/// Completes a flag's value, which begins at `start` in `word`. The value's placeholder in the
/// help, such as FILE, says what to offer.
std::string complete_value(const CliFlag& flag, std::string_view word, std::size_t start) {
  const std::string_view kind = flag.value;
  if (kind == "FILE" || kind == "DUMP" || kind == "CMD") return "files\n";
  if (kind == "DIR") return "directories\n";
  Completions found{word, std::max(start, word.find_last_of(",{") + 1)};
  if (kind == "EVENT" || kind == "EVENTS") offer_events(found);
  if (kind == "METRICS") offer_metrics(found);
  if (std::string_view{flag.name} == "engine") offer_engines(found, flag.help);
  return found.text();
}

std::string complete_flag(const Syntax& syntax, std::string_view word) {
  Completions found{word, 0};
  for (const CliFlag& flag : syntax.flags) {
    if (flag.help == nullptr) continue;
    found.add(fmt::format("--{}", flag.name), flag.help);
    if (flag.letter != 0 && word.size() == 2) found.add(fmt::format("-{}", flag.letter), flag.help);
  }
  found.add("--help", "list the flags");
  return found.text();
}

/// A flag that takes a value, and the value's position in the flag's word. The position is npos if
/// the value is the next word.
struct ValueInWord {
  const CliFlag* flag = nullptr;
  std::size_t start = 0;
};

ValueInWord find_value(const Syntax& syntax, std::string_view word) {
  const auto value_at = [](const CliFlag& flag, std::size_t start) -> ValueInWord {
    // A value in brackets is optional, so it is never the next word.
    if (start == std::string_view::npos && flag.value[0] == '[') return {};
    return {&flag, start};
  };
  if (word.starts_with("--")) {
    const std::size_t equals = word.find('=');
    for (const CliFlag& flag : syntax.flags) {
      if (flag.value != nullptr && word.substr(0, equals).substr(2) == flag.name)
        return value_at(flag, equals == std::string_view::npos ? equals : equals + 1);
    }
    return {};
  }
  for (std::size_t at = 1; at < word.size(); ++at) {
    const auto flag = std::ranges::find(syntax.flags, word[at], &CliFlag::letter);
    if (flag != syntax.flags.end() && flag->value != nullptr)
      return value_at(*flag, at + 1 == word.size() ? std::string_view::npos : at + 1);
  }
  return {};
}

std::string complete_operand(const Syntax& syntax, std::string_view word) {
  if (syntax.most_operands == 0) return complete_flag(syntax, word);
  if (std::string_view{syntax.operands}.find("PATTERN") == std::string_view::npos) return "files\n";
  Completions found{word, 0};
  offer_events(found);
  offer_metrics(found);
  return found.text();
}

}  // namespace

std::string complete_words(const Syntax& syntax, std::span<char*> words) {
  if (words.empty()) return complete_flag(syntax, "");
  const std::size_t last = words.size() - 1;
  const std::string_view typed = words[last];
  for (std::size_t index = 0; index <= last; ++index) {
    const std::string_view word = words[index];
    if (word == "--" && index < last) {
      if (syntax.wraps_command) return fmt::format("command {}\n", index + 1);
      break;
    }
    if (!word.starts_with('-')) {
      if (syntax.wraps_command) return fmt::format("command {}\n", index);
      continue;
    }
    const auto [flag, start] = find_value(syntax, word);
    const bool takes_next = flag != nullptr && start == std::string_view::npos;
    if (index == last) {
      if (flag == nullptr || takes_next) return complete_flag(syntax, typed);
      return complete_value(*flag, typed, start);
    }
    if (takes_next && ++index == last) return complete_value(*flag, typed, 0);
  }
  return complete_operand(syntax, typed);
}

}  // namespace perftally::tool
