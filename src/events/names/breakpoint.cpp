// Parses hardware breakpoints, such as mem:0x404028/8:w.
#include <fmt/core.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>

#include <bit>

#include "base/text.hpp"
#include "events/names/names.hpp"

namespace perftally::events {
namespace {

Error bad_breakpoint(std::string_view text, std::string_view why) {
  return malformed(fmt::format("bad breakpoint {}: {}", quote(text), why),
                   "write mem:ADDRESS[/LENGTH][:r|w|rw|x], as in mem:0x404028/8:w");
}

/// Parses "r", "w", "rw" or "x". Empty for other letters, which may be modifiers.
std::optional<std::uint32_t> parse_access(std::string_view letters) {
  std::uint32_t access = 0;
  for (const char letter : lowercase(letters)) {
    static_assert(HW_BREAKPOINT_R == 1 && HW_BREAKPOINT_W == 2 && HW_BREAKPOINT_X == 4);
    const std::size_t bit = std::string_view{"rwx"}.find(letter);
    if (bit == std::string_view::npos) return std::nullopt;
    access |= 1U << bit;
  }
  return access == 0 ? std::nullopt : std::optional{access};
}

std::string spell_access(std::uint32_t access) {
  return fmt::format("{}{}{}", (access & HW_BREAKPOINT_R) != 0 ? "r" : "",
                     (access & HW_BREAKPOINT_W) != 0 ? "w" : "",
                     (access & HW_BREAKPOINT_X) != 0 ? "x" : "");
}

}  // namespace

Result<Event> parse_breakpoint(const Machine& machine, std::string_view text) {
  const auto parts = split(text, ':');
  const auto place = split(parts[1], '/');
  const auto address = parse_unsigned(place.front());
  if (!address) return bad_breakpoint(text, "the address is not a number");

  const auto named_access = parts.size() > 2 ? parse_access(parts[2]) : std::nullopt;
  const std::uint32_t access = named_access.value_or(HW_BREAKPOINT_RW);
  if ((access & HW_BREAKPOINT_X) != 0 && access != HW_BREAKPOINT_X) {
    return bad_breakpoint(text, "x cannot be combined with r or w");
  }
  // x86 accepts an instruction breakpoint only with a length of 8.
  const std::uint64_t usual = access == HW_BREAKPOINT_X && machine.arch == "x86_64" ? 8 : 4;
  const auto length = place.size() > 1 ? parse_unsigned(place[1]) : usual;
  if (!length || !std::has_single_bit(*length) || *length > HW_BREAKPOINT_LEN_8) {
    return bad_breakpoint(text, "the length must be 1, 2, 4 or 8");
  }

  Event event{.canonical = fmt::format("mem:{:#x}/{}:{}", *address, *length, spell_access(access))};
  for (std::size_t i = named_access ? 3 : 2; i < parts.size(); ++i) {
    PERFTALLY_TRY(add_modifiers(event.modifiers, parts[i], text));
  }
  event.encodings.push_back({.pmu = "breakpoint",
                             .kind = PmuKind::breakpoint,
                             .type = PERF_TYPE_BREAKPOINT,
                             .config1 = *address,
                             .config2 = *length,
                             .breakpoint_type = access});
  return event;
}

}  // namespace perftally::events
