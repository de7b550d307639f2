#include "commands/compare/options.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/text.hpp"

namespace perftally::tool {
namespace {

/// Finds the slash that ends the region's name, or npos. It skips the slashes that belong to an
/// event, as in "cpu/event=0xc0/u" and "mem:64/8".
std::size_t end_of_region(std::string_view name) {
  const auto slash_before = [&](std::size_t end) { return name.substr(0, end).rfind('/'); };
  const std::size_t last = name.rfind('/');
  if (last == name.npos) return last;
  const std::size_t opening = slash_before(last);
  if (name.substr(opening + 1).starts_with("mem:") && name.find_first_of("1248", last) == last + 1)
    return opening;
  if (name.find_first_not_of("ukhpPGHISDWe", last + 1) != name.npos) return last;
  return opening == name.npos ? last : slash_before(opening);
}

}  // namespace

Result<Limit> parse_limit(std::string_view text) {
  const Error wrong =
      objection(fmt::format("cannot use '{}'", text),
                "write [REGION/]EVENT=PERCENT, as in instructions=1 or parse/loads=0.5");
  const std::size_t equals = text.rfind('=');
  if (equals == text.npos) return wrong;
  std::string_view number = trim(text.substr(equals + 1));
  if (number.ends_with('%')) number.remove_suffix(1);
  if (number.starts_with('+')) number.remove_prefix(1);
  const auto percent = parse_double(number);
  if (!percent || !std::isfinite(*percent) || *percent < -100) return wrong;

  Limit limit{.percent = *percent};
  std::string_view name = text.substr(0, equals);
  if (const std::size_t slash = end_of_region(name); slash != name.npos) {
    limit.quantity.region = name.substr(0, slash);
    name.remove_prefix(slash + 1);
  }
  limit.quantity.event = trim(name);
  if (limit.quantity.event.empty()) return wrong;
  if (name.find(',') < name.find('/'))
    return objection(wrong.cause, "give each event a --fail-above of its own");
  return limit;
}

std::vector<std::string> listed_events(std::string_view list) {
  std::vector<std::string> names{""};
  bool in_terms = false;
  for (const char c : list) {
    if (c == '/' && !names.back().starts_with("mem:")) in_terms = !in_terms;
    if (in_terms || std::string_view{",{} "}.find(c) == std::string_view::npos) {
      names.back() += c;
    } else {
      names.emplace_back();
    }
  }
  // An item that starts with a colon holds the modifiers of a group.
  std::erase_if(names, [](const std::string& name) { return name.empty() || name[0] == ':'; });
  return names;
}

bool lists_event(std::string_view list, const std::string& event) {
  return std::ranges::count(listed_events(list), event) > 0;
}

const Limit* CompareOptions::limit_on(const Quantity& quantity) const {
  const auto found = std::ranges::find(limits, quantity, &Limit::quantity);
  return found != limits.end() ? &*found : nullptr;
}

}  // namespace perftally::tool
