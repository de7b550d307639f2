// Parses perf's syntax for event lists, terms and modifiers, without looking up any name.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "events/event.hpp"

namespace perftally::events {

/// A setting between slashes: "umask=0x1", or a bare "edge".
struct Term {
  std::string key;
  std::optional<std::string> value;
};

/// One item of an event list: `head`, or `head/terms/`.
struct EventSpec {
  std::string text;
  std::string head;  ///< Colons included: they may introduce modifiers, or be part of a name.
  std::optional<std::vector<Term>> terms;
  Modifiers modifiers;  ///< The modifiers after the closing slash and the closing brace.
  std::optional<std::size_t> group;
};

// Limits on an event list. Groups do not nest, so the depth needs no limit.
constexpr std::size_t max_events = 4096;
constexpr std::size_t max_event_length = 1024;
constexpr std::size_t max_list_length = std::size_t{1} << 20;

Result<std::vector<EventSpec>> parse_event_list(std::string_view list);
Result<std::vector<Term>> parse_terms(std::string_view text);

/// Adds letters such as "upp" to `modifiers`. `event` is quoted in the error message.
Result<void> add_modifiers(Modifiers& modifiers, std::string_view letters, std::string_view event);
void add_modifiers(Modifiers& modifiers, const Modifiers& more);
/// The modifiers as letters, such as "upp".
std::string spell(const Modifiers& modifiers);

/// `text` in quotes for a message: shortened, and with control characters escaped.
std::string quote(std::string_view text);
/// An Errc::invalid_argument error.
Error malformed(std::string cause, std::string fix);

}  // namespace perftally::events
