#include "cli/completion.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "commands/list/metric_listing.hpp"
#include "events/catalog.hpp"

namespace perftally::tool {
namespace {

/// The candidates for the end of a word.
class Offers {
 public:
  /// The word's first `settled` characters stay as they are.
  Offers(std::string_view word, std::size_t settled)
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

void offer_events(Offers& offers) {
  const events::Machine machine = events::Machine::host();
  const auto catalog = events::Catalog::open(machine);
  if (!catalog) return;
  for (const events::Listing& event : catalog->list(offers.typed()))
    offers.add(event.name, event.description);
}

void offer_metrics(Offers& offers) {
  const events::Machine machine = events::Machine::host();
  const auto listed = list_metrics(machine, "", {}, "");
  if (!listed) return;
  for (const auto& metric : listed->metrics)
    offers.add(metric.definition->name, metric.definition->description);
  for (const std::string& group : listed->groups) offers.add(group, "a group of metrics");
}

/// A command's help names the engines that it can use.
void offer_engines(Offers& offers, std::string_view help) {
  for (const char* engine : {"auto", "perf", "soft", "direct", "bpf"}) {
    if (help.find(engine) != std::string_view::npos) offers.add(engine, "");
  }
}

/// The value starts at `start` in `word`. What the help calls it tells its kind.
std::string complete_value(const CliFlag& flag, std::string_view word, std::size_t start) {
  const std::string_view kind = flag.value;
  if (kind == "FILE" || kind == "DUMP" || kind == "CMD") return "files\n";
  if (kind == "DIR") return "directories\n";
  Offers offers{word, std::max(start, word.find_last_of(",{") + 1)};
  if (kind == "EVENT" || kind == "EVENTS") offer_events(offers);
  if (kind == "METRICS") offer_metrics(offers);
  if (std::string_view{flag.name} == "engine") offer_engines(offers, flag.help);
  return offers.text();
}

std::string complete_flag(const Syntax& syntax, std::string_view word) {
  Offers offers{word, 0};
  for (const CliFlag& flag : syntax.flags) {
    if (flag.help == nullptr) continue;
    offers.add(fmt::format("--{}", flag.name), flag.help);
    if (flag.letter != 0 && word.size() == 2)
      offers.add(fmt::format("-{}", flag.letter), flag.help);
  }
  offers.add("--help", "list the flags");
  return offers.text();
}

/// A flag that takes a value, and where that starts in the flag's word: npos for the next word.
struct ValueInWord {
  const CliFlag* flag = nullptr;
  std::size_t start = 0;
};

ValueInWord find_value(const Syntax& syntax, std::string_view word) {
  const auto found = [](const CliFlag& flag, std::size_t start) -> ValueInWord {
    // A value in brackets is optional, so it is never the next word.
    if (start == std::string_view::npos && flag.value[0] == '[') return {};
    return {&flag, start};
  };
  if (word.starts_with("--")) {
    const std::size_t equals = word.find('=');
    for (const CliFlag& flag : syntax.flags) {
      if (flag.value != nullptr && word.substr(0, equals).substr(2) == flag.name)
        return found(flag, equals == std::string_view::npos ? equals : equals + 1);
    }
    return {};
  }
  for (std::size_t at = 1; at < word.size(); ++at) {
    const auto flag = std::ranges::find(syntax.flags, word[at], &CliFlag::letter);
    if (flag != syntax.flags.end() && flag->value != nullptr)
      return found(*flag, at + 1 == word.size() ? std::string_view::npos : at + 1);
  }
  return {};
}

std::string complete_operand(const Syntax& syntax, std::string_view word) {
  if (syntax.most_operands == 0) return complete_flag(syntax, word);
  if (std::string_view{syntax.operands}.find("PATTERN") == std::string_view::npos) return "files\n";
  Offers offers{word, 0};
  offer_events(offers);
  offer_metrics(offers);
  return offers.text();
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
