// perf's event syntax. Nothing here knows what a name means.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "events/event.hpp"

namespace perftally::events {

/// "umask=0x1", or a bare "edge".
struct Term {
  std::string key;
  std::optional<std::string> value;
};

/// One item of a list: `head`, or `head/terms/`.
struct EventSpec {
  std::string text;
  std::string head;  ///< With its colons, whose meaning depends on what the name turns out to be.
  std::optional<std::vector<Term>> terms;
  Modifiers modifiers;  ///< Those after the closing slash and after the closing brace.
  std::optional<std::size_t> group;
};

// Groups do not nest, so these are all the limits that there are.
constexpr std::size_t max_events = 4096;
constexpr std::size_t max_event_length = 1024;
constexpr std::size_t max_list_length = std::size_t{1} << 20;

Result<std::vector<EventSpec>> parse_event_list(std::string_view list);
Result<std::vector<Term>> parse_terms(std::string_view text);

/// Adds letters such as "upp" to `modifiers`. `event` is for the error.
Result<void> add_modifiers(Modifiers& modifiers, std::string_view letters, std::string_view event);
void add_modifiers(Modifiers& modifiers, const Modifiers& more);
std::string spell(const Modifiers& modifiers);

/// `text` in quotes, safe and short enough for a message.
std::string quote(std::string_view text);
Error malformed(std::string cause, std::string fix);

}  // namespace perftally::events
