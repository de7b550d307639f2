// Resolves events that have terms between slashes, such as cpu/event=0x3c/.
#include <fmt/core.h>

#include "base/text.hpp"
#include "events/names/names.hpp"
#include "events/names/suggest.hpp"
#include "events/names/terms.hpp"

namespace perftally::events {
namespace {

using Events = std::vector<Event>;

/// An event's terms, with name= and period= separated from those that the PMU interprets.
struct SortedTerms {
  std::string name;
  std::optional<std::uint64_t> period;
  std::vector<Term> for_pmu;
};

Result<SortedTerms> sort_terms(const EventSpec& spec) {
  SortedTerms sorted;
  for (const Term& term : *spec.terms) {
    if (equal_ignoring_case(term.key, "name")) {
      sorted.name = term.value.value_or("");
      if (sorted.name.empty()) return malformed("name= has no value", "write name=NAME");
    } else if (equal_ignoring_case(term.key, "period")) {
      sorted.period = parse_unsigned(term.value.value_or(""));
      if (!sorted.period) {
        return malformed(fmt::format("the period in {} is not a number", quote(spec.text)),
                         "write it as in period=1000");
      }
    } else {
      sorted.for_pmu.push_back(term);
    }
  }
  return sorted;
}

std::string spell(std::string_view head, const std::vector<Term>& terms) {
  std::vector<std::string> spelled;
  spelled.reserve(terms.size());
  for (const Term& term : terms) {
    spelled.push_back(term.value ? fmt::format("{}={}", term.key, *term.value) : term.key);
  }
  return lowercase(fmt::format("{}/{}/", head, join(spelled, ",")));
}

/// Resolves a name between slashes, such as the "loads" of cpu_core/loads/, for that PMU only.
Result<Event> named_on(const NameSources& sources, const Pmu& pmu, const std::string& name,
                       std::span<const Term> fields) {
  if (const auto alias = pmu.alias(name)) return encode_alias(sources.machine, pmu, *alias, fields);
  auto found = resolve_name(sources, name);
  if (!found) {
    std::vector<std::string> known = pmu.alias_names();
    for (std::string& field : pmu.field_names()) known.push_back(std::move(field));
    return Error{
        .code = Errc::unknown_event,
        .cause = fmt::format("the {} PMU has no event or term {}", pmu.name(), quote(name)),
        .fix = suggest(name, known, found.error().fix)};
  }
  Event event = std::move(found->front());
  std::erase_if(event.encodings, [&](const Encoding& own) { return own.pmu != pmu.name(); });
  if (event.encodings.empty() && event.unavailable.empty()) {
    event.unavailable = fmt::format("the {} PMU has no such event", pmu.name());
  }
  return event;
}

Result<Event> encode_on(const NameSources& sources, const Pmu& pmu,
                        const std::vector<Term>& terms) {
  std::vector<Term> fields;
  std::vector<std::string> names;
  for (const Term& term : terms) {
    if (term.value || sets_bits(pmu, term)) {
      fields.push_back(term);
    } else {
      names.push_back(term.key);
    }
  }
  Result<Event> event = Event{.encodings = {pmu.blank()}};
  for (const std::string& name : names) {
    event = named_on(sources, pmu, name, fields);
    PERFTALLY_TRY(event);
  }
  if (names.size() > 1) {
    return malformed(fmt::format("{} and {} are two events", quote(names[0]), quote(names[1])),
                     "give each its own pair of slashes");
  }
  PERFTALLY_TRY(apply_terms(sources.machine, *event, fields));
  return event;
}

Result<Events> resolve_on(const NameSources& sources, const std::vector<Pmu>& pmus,
                          const EventSpec& spec, const std::vector<Term>& terms) {
  // AMD's two IBS PMUs need no terms: each PMU is one event.
  if (terms.empty() && !pmus.front().name().starts_with("ibs_")) {
    return malformed(fmt::format("{} names no event", quote(spec.text)),
                     fmt::format("write it as in {}/config=1/", spec.head));
  }
  Event all;
  for (const Pmu& pmu : pmus) {
    auto own = encode_on(sources, pmu, terms);
    PERFTALLY_TRY(own);
    if (all.encodings.empty()) {
      all = std::move(*own);
    } else {
      all.encodings.insert(all.encodings.end(), own->encodings.begin(), own->encodings.end());
    }
  }
  all.canonical = spell(spec.head, terms);
  return Events{std::move(all)};
}

bool names_a_core_pmu(std::string_view head) {
  const std::string name = lowercase(head);
  return name == "cpu" || name == "cpu_core" || name == "cpu_atom" || name == "cpu_lowpower" ||
         name.starts_with("armv8_") || name.starts_with("armv9_");
}

Error unknown_pmu(const Machine& machine, const EventSpec& spec, const Error& as_event) {
  std::vector<std::string> known = {"cpu", "software"};
  for (const Pmu& pmu : Pmu::all(machine)) known.push_back(pmu.name());
  return {.code = Errc::unknown_event,
          .cause = fmt::format("unknown PMU or event {} in {}", quote(spec.head), quote(spec.text)),
          .fix = suggest(spec.head, known, as_event.fix)};
}

Result<Events> resolve_terms(const NameSources& sources, const EventSpec& spec,
                             const std::vector<Term>& terms) {
  const Machine& machine = sources.machine;
  const std::vector<Pmu> pmus = Pmu::matching(machine, spec.head);
  if (!pmus.empty()) return resolve_on(sources, pmus, spec, terms);
  if (names_a_core_pmu(spec.head)) {
    Event absent{.canonical = spell(spec.head, terms)};
    if (!machine.core_pmus.empty()) {
      absent.unavailable = fmt::format("this machine has no {} PMU", lowercase(spec.head));
      absent.missing_pmu = MissingPmu::named;
    }
    return Events{std::move(absent)};
  }
  auto events = resolve_name(sources, spec.head);
  if (!events && events.error().code == Errc::unknown_event &&
      spec.head.find(':') == std::string::npos) {
    return unknown_pmu(machine, spec, events.error());
  }
  if (!events || terms.empty()) return events;
  for (Event& event : *events) {
    event.canonical = spell(event.canonical, terms);
    PERFTALLY_TRY(apply_terms(machine, event, terms));
  }
  return events;
}

}  // namespace

Result<Events> resolve_slashed(const NameSources& sources, const EventSpec& spec) {
  const auto terms = sort_terms(spec);
  PERFTALLY_TRY(terms);
  auto events = resolve_terms(sources, spec, terms->for_pmu);
  PERFTALLY_TRY(events);
  for (Event& event : *events) {
    if (!terms->name.empty()) event.name = terms->name;
    event.period = terms->period;
  }
  return events;
}

}  // namespace perftally::events
