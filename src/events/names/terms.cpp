#include "events/names/terms.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/text.hpp"
#include "events/names/suggest.hpp"
#include "events/planning/core_encoding.hpp"

namespace perftally::events {
namespace {

std::optional<FormatField> whole_word(std::string_view key) {
  return parse_field(lowercase(key) + ":0-63");
}

/// Spreads the low bits of `value` over the set bits of `bits`, like x86's PDEP.
std::uint64_t deposit(std::uint64_t value, std::uint64_t bits) {
  std::uint64_t spread = 0;
  for (; bits != 0; bits &= bits - 1, value >>= 1) {
    spread |= (value & 1) << std::countr_zero(bits);
  }
  return spread;
}

Result<void> set_field(Encoding& encoding, const FormatField& field, const Term& term) {
  const auto value = term.value ? parse_unsigned(*term.value) : 1;
  if (!value) {
    return malformed(fmt::format("{}={} is not a 64-bit number", term.key, quote(*term.value)),
                     "write it in decimal, or in hexadecimal after 0x");
  }
  const int width = std::popcount(field.bits);
  const std::uint64_t largest = UINT64_MAX >> (64 - width);
  if (*value > largest) {
    return malformed(fmt::format("{}={:#x} is too wide for the {} bits that the {} PMU gives it",
                                 term.key, *value, width, encoding.pmu),
                     fmt::format("the largest value is {:#x}", largest));
  }
  encoding.*field.word = (encoding.*field.word & ~field.bits) | deposit(*value, field.bits);
  return {};
}

Error unknown_term(const Pmu& pmu, const Term& term) {
  std::vector<std::string> known = pmu.field_names();
  known.insert(known.end(), {"config", "config1", "config2", "name", "period"});
  return malformed(fmt::format("the {} PMU has no term {}", pmu.name(), quote(term.key)),
                   suggest(term.key, known, "its terms are " + join(known, ", ")));
}

Result<void> set_fields(const Machine& machine, Encoding& encoding, std::span<const Term> terms) {
  const Pmu pmu{machine, encoding.pmu};
  const std::uint64_t config_before = encoding.config;
  for (const Term& term : terms) {
    if (const auto word = whole_word(term.key)) PERFTALLY_TRY(set_field(encoding, *word, term));
  }
  for (const Term& term : terms) {
    if (whole_word(term.key)) continue;
    const auto field = pmu.field(term.key);
    if (!field) return unknown_term(pmu, term);
    PERFTALLY_TRY(set_field(encoding, *field, term));
  }
  const CorePmu* core = machine.core_pmu(pmu.name());
  if (core != nullptr && (encoding.config != config_before || encoding.counters == 0)) {
    if (encoding.type != core->type) {
      return malformed("the kernel chooses the code of a generic event, so terms cannot change it",
                       fmt::format("give the code itself, as in {}/event=0x11/", pmu.name()));
    }
    const Encoding placed = raw_encoding(machine, *core, encoding.config);
    encoding.counters = placed.counters;
    encoding.takes_pair = placed.takes_pair;
  }
  return {};
}

}  // namespace

bool sets_bits(const Pmu& pmu, const Term& term) {
  return whole_word(term.key) || pmu.field(term.key);
}

Result<void> apply_terms(const Machine& machine, Event& event, std::span<const Term> terms) {
  for (Encoding& encoding : event.encodings) PERFTALLY_TRY(set_fields(machine, encoding, terms));
  return {};
}

Result<Event> encode_alias(const Machine& machine, const Pmu& pmu, const SysfsEvent& alias,
                           std::span<const Term> given) {
  auto terms = parse_terms(alias.terms);
  PERFTALLY_TRY(terms);
  for (const Term& term : *terms) {
    const auto fills_it = [&](const Term& own) { return equal_ignoring_case(own.key, term.key); };
    if (term.value == "?" && std::ranges::none_of(given, fills_it)) {
      return malformed(fmt::format("{} needs a value for {}", alias.name, term.key),
                       fmt::format("write {}/{},{}=VALUE/", pmu.name(), alias.name, term.key));
    }
  }
  std::erase_if(*terms, [](const Term& term) { return term.value == "?" || term.key == "period"; });
  Event event{.canonical = alias.name,
              .unit = alias.unit,
              .scale = alias.scale,
              .encodings = {pmu.blank()}};
  PERFTALLY_TRY(apply_terms(machine, event, *terms));
  return event;
}

}  // namespace perftally::events
