#include "metrics/event_name.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "events/machine/cpu_tables.hpp"

namespace perftally::metrics {
namespace {

using events::lists_word;
using events::Term;

constexpr auto npos = std::string_view::npos;

constexpr std::string_view aliases[] = {
#include "data/event_aliases.inc"
};

/// The qualifiers that libpfm and Intel write after a colon, and their terms. Longer ones first.
constexpr std::pair<std::string_view, const char*> qualifiers[] = {{"ocr_msr_val", "offcore_rsp"},
                                                                   {"eq", "eq"},
                                                                   {"c", "cmask"},
                                                                   {"e", "edge"},
                                                                   {"i", "inv"},
                                                                   {"t", "any"},
                                                                   {"u", "umask"}};

/// Adds a qualifier or modifier to `event`. False if `part` is neither, and so is part of the name.
bool add_suffix(EventName& event, std::string_view part) {
  const std::string lowered = lowercase(part);
  if (lowered == "perf_metrics" || lowered == "percore") return true;
  if (lowered == "sup") part = "k";
  if (lowered == "user") part = "u";
  if (events::Modifiers ignored; add_modifiers(ignored, part, part)) {
    event.modifiers.insert(0, part);
    return true;
  }
  const auto number_after = [&](std::string_view letters) -> std::optional<std::uint64_t> {
    if (!lowered.starts_with(letters)) return std::nullopt;
    const std::string_view rest = std::string_view{lowered}.substr(letters.size());
    return parse_unsigned(rest.substr(rest.starts_with('=') ? 1 : 0));
  };
  const auto add = [&](const char* key, std::uint64_t value) {
    event.terms.insert(event.terms.begin(), {key, fmt::format("{:#x}", value)});
    return true;
  };
  if (const auto filter = number_after("filter1")) return add("config1", *filter << 32);
  for (const auto& [letters, key] : qualifiers) {
    if (const auto value = number_after(letters)) return add(key, *value);
  }
  return false;
}

void read_name(EventName& event, std::string_view text) {
  if (const std::size_t scope = text.find("::"); scope != npos) text.remove_prefix(scope + 2);
  for (std::size_t colon = text.rfind(':');
       colon != npos && add_suffix(event, text.substr(colon + 1)); colon = text.rfind(':'))
    text = text.substr(0, colon);
  event.name = text;
}

/// "pmu/name,terms/modifiers", "pmu/terms/modifiers" or "name/terms/modifiers".
bool read_slashed(EventName& event, std::string_view text) {
  const std::size_t open = text.find('/');
  const std::size_t close = text.rfind('/');
  if (open == close) return false;
  const auto terms = events::parse_terms(text.substr(open + 1, close - open - 1));
  if (!terms) return false;
  bool is_raw = false;
  for (const Term& term : *terms) {
    const std::string key = lowercase(term.key);
    is_raw = is_raw || key == "event" || key == "config";
    if (lists_word("name metric-id period percore", key)) continue;
    if (term.value || lists_word("edge inv any pc eq", key) || !event.name.empty()) {
      event.terms.push_back({key, term.value});
    } else {
      read_name(event, term.key);
    }
  }
  if (is_raw || !event.name.empty()) {
    event.pmu = lowercase(text.substr(0, open));
  } else {
    event.name = text.substr(0, open);
  }
  const std::string_view tail = text.substr(close + 1);
  event.modifiers += tail.substr(tail.starts_with(':') ? 1 : 0);
  return true;
}

std::string key_of(const EventName& event) {
  std::string name = lowercase(event.name);
  std::ranges::replace(name, ':', '.');
  for (const std::string_view row : aliases) {
    if (row.find(name) != npos && lists_word(row, name)) name = row.substr(0, row.find(' '));
  }
  std::vector<std::string> parts;
  for (const auto& [key, value] : event.terms) {
    const auto number = parse_unsigned(value.value_or("1"));
    parts.push_back(key + '=' + (number ? std::to_string(*number) : value.value_or("")));
  }
  // perf's modifier R selects an event's retire latency instead of its count.
  if (event.modifiers.find('R') != npos) parts.emplace_back("latency");
  std::ranges::sort(parts);
  parts.insert(parts.begin(), std::move(name));
  return join(parts, ",");
}

}  // namespace

EventName EventName::parse(std::string_view text) {
  EventName event;
  text = trim(text);
  // Some versions of perf write "NAME [PMU]".
  if (const std::size_t bracket = text.rfind(" ["); bracket != npos && text.ends_with(']')) {
    event.pmu = lowercase(text.substr(bracket + 2, text.size() - bracket - 3));
    text = trim(text.substr(0, bracket));
  }
  if (!read_slashed(event, text)) read_name(event, text);
  event.key = key_of(event);
  // Use the kernel's names for top-down events: Intel's longer names resolve only with its tables.
  if (event.key == "slots" || event.key.starts_with("topdown-"))
    event.name = event.key.substr(0, event.key.find(','));
  return event;
}

std::string EventName::spelled() const {
  std::vector<std::string> inside;
  if (!pmu.empty() && !name.empty()) inside.push_back(name);
  for (const auto& [term, value] : terms) inside.push_back(value ? term + '=' + *value : term);
  if (inside.empty()) return modifiers.empty() ? name : name + ':' + modifiers;
  return fmt::format("{}/{}/{}", pmu.empty() ? name : pmu, join(inside, ","), modifiers);
}

std::string EventName::filter(std::string_view otherwise) const {
  std::string letters;
  for (const std::string_view kind : {"ukh", "GHI"}) {
    const std::string_view source = modifiers.find_first_of(kind) != npos ? modifiers : otherwise;
    for (const char letter : kind) {
      if (source.find(letter) != npos) letters += letter;
    }
  }
  return letters;
}

bool EventName::names_core_pmu() const {
  return pmu == "cpu" || names_core_type() || pmu.starts_with("armv8_") ||
         pmu.starts_with("armv9_");
}

}  // namespace perftally::metrics
