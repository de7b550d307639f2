#include "events/names/names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "base/text.hpp"
#include "events/names/builtin.hpp"
#include "events/names/suggest.hpp"
#include "events/names/terms.hpp"
#include "events/names/tracepoints.hpp"
#include "events/planning/uncountable.hpp"
#include "events/tables/libpfm_library.hpp"
#include "events/tables/tables.hpp"

namespace perftally::events {
namespace {

using Events = std::vector<Event>;
using Parts = std::span<const std::string_view>;

// Each from_* function returns no events if its source does not know the name. `parts` is `text`
// split at its colons.

Result<Events> with_modifiers(Event event, Parts letters, std::string_view text) {
  for (const std::string_view part : letters) {
    PERFTALLY_TRY(add_modifiers(event.modifiers, trim(part), text));
  }
  return Events{std::move(event)};
}

/// The prefix of `text` that ends with `part`, which is a view into `text`.
std::string_view through(std::string_view text, std::string_view part) {
  return text.substr(0, static_cast<std::size_t>(part.end() - text.begin()));
}

/// Parses a qualifier of a vendor's event: "c=2" as libpfm writes it, or "c2" as Intel does.
std::optional<Term> parse_qualifier(std::string_view part) {
  constexpr std::pair<std::string_view, const char*> qualifiers[] = {
      {"c", "cmask"}, {"e", "edge"}, {"i", "inv"}, {"t", "any"}, {"eq", "eq"}};
  if (part == "e" || part == "i") return Term{.key = part == "e" ? "edge" : "inv"};
  const std::string lowered = lowercase(part);
  for (const auto& [letters, term] : qualifiers) {
    if (!lowered.starts_with(letters)) continue;
    std::string_view value = std::string_view{lowered}.substr(letters.size());
    if (value.starts_with('=')) value.remove_prefix(1);
    if (parse_unsigned(value)) return Term{term, std::string{value}};
  }
  return std::nullopt;
}

bool is_modifier_or_qualifier(std::string_view part) {
  Modifiers ignored;
  return add_modifiers(ignored, part, part) || parse_qualifier(part);
}

Result<Events> with_qualifiers(const Machine& machine, Event event, Parts parts,
                               std::string_view text) {
  std::vector<Term> terms;
  std::vector<std::string_view> letters;
  for (const std::string_view part : parts) {
    if (auto term = parse_qualifier(part)) {
      terms.push_back(std::move(*term));
      event.canonical += ':' + lowercase(part);
    } else {
      letters.push_back(part);
    }
  }
  PERFTALLY_TRY(apply_terms(machine, event, terms));
  return with_modifiers(std::move(event), letters, text);
}

/// An Arm PMU accepts any event number, and reads 0 for one that it lacks. So drop the common
/// (architectural) events that sysfs does not list.
Event only_implemented(const Machine& machine, Event event) {
  if (machine.vendor != Vendor::arm) return event;
  const auto is_missing = [&](const Encoding& encoding) {
    const bool is_common = (encoding.config & ~std::uint64_t{0x403f}) == 0;
    return encoding.is_core() && is_common && !is_listed_in_sysfs(machine, encoding);
  };
  if (std::erase_if(event.encodings, is_missing) > 0 && event.encodings.empty()) {
    event.unavailable = "this CPU has no such event";
  }
  return event;
}

Result<Events> from_tables(const NameSources& sources, Parts parts, std::string_view text) {
  if (sources.tables == nullptr) return Events{};
  for (std::size_t count = parts.size(); count > 0; --count) {
    auto event = sources.tables->find(sources.machine, through(text, parts[count - 1]));
    if (!event) continue;
    return with_qualifiers(sources.machine, only_implemented(sources.machine, std::move(*event)),
                           parts.subspan(count), text);
  }
  return Events{};
}

Result<Events> from_topdown_events(const Machine& machine, Parts parts, std::string_view text) {
  auto event = find_topdown_event(machine, parts.front());
  // Leave the name to libpfm if a part is a unit mask, or a qualifier that only libpfm knows.
  if (!event || !std::ranges::all_of(parts.subspan(1), is_modifier_or_qualifier)) return Events{};
  return with_qualifiers(machine, only_implemented(machine, std::move(*event)), parts.subspan(1),
                         text);
}

Result<Events> from_sysfs(const Machine& machine, Parts parts, std::string_view text) {
  std::optional<Event> event;
  for (const Pmu& pmu : Pmu::all(machine)) {
    const auto alias = pmu.alias(parts.front());
    if (!alias) continue;
    auto own = encode_alias(machine, pmu, *alias);
    PERFTALLY_TRY(own);
    if (!event) {
      event = std::move(*own);
    } else if (own->encodings.front().kind == event->encodings.front().kind) {
      // Only PMUs of one kind are summed: a shared cache's PMU may reuse a core event's name.
      event->encodings.push_back(own->encodings.front());
    }
  }
  if (!event) return Events{};
  return with_modifiers(std::move(*event), parts.subspan(1), text);
}

Result<Events> from_tracepoints(const Machine& machine, Parts parts, std::string_view text) {
  Events events;
  if (parts.size() < 2) return events;
  const auto tracepoints = Tracepoints::open(machine);
  if (!tracepoints) return events;
  const std::string_view pattern = through(text, parts[1]);
  for (const std::string& name : tracepoints->names(parts[0], parts[1])) {
    auto event = tracepoints->event(name);
    PERFTALLY_TRY(event);
    if (is_glob(pattern)) event->name = name + std::string{text.substr(pattern.size())};
    auto modified = with_modifiers(std::move(*event), parts.subspan(2), text);
    PERFTALLY_TRY(modified);
    events.push_back(std::move(modified->front()));
  }
  return events;
}

Result<Events> from_libpfm(const Machine& machine, std::string_view text) {
  auto event = find_in_libpfm(machine, text);
  PERFTALLY_TRY(event);
  if (!*event) return Events{};
  return Events{only_implemented(machine, std::move(**event))};
}

std::vector<Listing> list_sysfs(const Machine& machine) {
  std::vector<Listing> all;
  for (const Pmu& pmu : Pmu::all(machine)) {
    for (const std::string& name : pmu.alias_names()) {
      const auto alias = pmu.alias(name);
      if (!alias || !encode_alias(machine, pmu, *alias)) continue;
      all.push_back({fmt::format("{}/{}/", pmu.name(), name), "sysfs", alias->terms});
    }
  }
  return all;
}

/// `text` without the parts at its end that look like modifiers.
std::string_view stem_of(std::string_view text, Parts parts) {
  while (parts.size() > 1 && is_modifier_or_qualifier(parts.back()))
    parts = parts.first(parts.size() - 1);
  return through(text, parts.back());
}

Error unknown_name(const NameSources& sources, Parts parts, std::string_view text) {
  if (!sources.suggests) return {Errc::unknown_event, fmt::format("unknown event {}", quote(text))};
  std::vector<std::string> known;
  for (const Listing& listing : list_names(sources)) {
    known.emplace_back(listing.source == "sysfs" ? split(listing.name, '/')[1] : listing.name);
  }
  const std::string_view stem = stem_of(text, parts);
  Error error{.code = Errc::unknown_event,
              .cause = fmt::format("unknown event {}", quote(stem)),
              .fix = suggest(stem, known, "")};
  if (!error.fix.empty()) return error;

  error.fix = "`perftally list` shows the names, and --event-dir adds a vendor's tables";
  const bool looks_like_tracepoint = parts.size() > 1 && stem.size() > parts[0].size() &&
                                     !parts[1].empty() && parts[0] == lowercase(parts[0]);
  if (const auto tracepoints = Tracepoints::open(sources.machine);
      !tracepoints && looks_like_tracepoint) {
    const Error& why = tracepoints.error();
    error.cause = fmt::format("cannot look up the tracepoint {}: {}", quote(stem), why.cause);
    if (!why.fix.empty()) error.fix = why.fix;
    if (why.code == Errc::permission) error.code = why.code;
  } else if (std::ranges::any_of(sources.machine.core_pmus, &CorePmu::only_architectural)) {
    error.fix = why_only_architectural(sources.machine);
  } else if (const auto failure = libpfm_failure(sources.machine); !failure.empty()) {
    error.cause += fmt::format(" ({})", failure);
  }
  return error;
}

}  // namespace

Result<Events> resolve_name(const NameSources& sources, std::string_view text) {
  const Machine& machine = sources.machine;
  if (equal_ignoring_case(text.substr(0, 4), "mem:")) {
    auto event = parse_breakpoint(machine, text);
    PERFTALLY_TRY(event);
    return Events{std::move(*event)};
  }
  const std::vector<std::string_view> parts = split(text, ':');
  if (auto event = find_builtin(machine, trim(parts.front()))) {
    auto modified = with_modifiers(std::move(*event), Parts{parts}.subspan(1), text);
    // A vendor's event may have the same name and accept more qualifiers, so keep looking.
    if (modified || text.find('=') == std::string_view::npos) return modified;
  }
  if (auto found = from_tables(sources, parts, text); !found || !found->empty()) return found;
  if (auto found = from_tracepoints(machine, parts, text); !found || !found->empty()) return found;
  auto in_sysfs = from_sysfs(machine, parts, text);
  if (in_sysfs && !in_sysfs->empty()) return in_sysfs;
  if (auto found = from_topdown_events(machine, parts, text); !found || !found->empty())
    return found;

  auto in_libpfm = from_libpfm(machine, text);
  if (in_libpfm && !in_libpfm->empty()) return in_libpfm;
  PERFTALLY_TRY(in_sysfs);
  Error error = unknown_name(sources, parts, text);
  if (!in_libpfm) {
    error.cause =
        fmt::format("unknown event {} (libpfm: {})", quote(text), in_libpfm.error().cause);
  }
  return error;
}

std::vector<Listing> list_names(const NameSources& sources) {
  std::vector<Listing> all = list_builtin();
  const auto append = [&](std::vector<Listing> more) {
    std::ranges::move(more, std::back_inserter(all));
  };
  append(list_sysfs(sources.machine));
  if (sources.tables != nullptr) append(sources.tables->list());
  append(list_topdown_events(sources.machine));
  append(list_libpfm(sources.machine));
  if (const auto tracepoints = Tracepoints::open(sources.machine)) {
    for (std::string& name : tracepoints->names()) all.push_back({std::move(name), "tracepoint"});
  }
  return all;
}

}  // namespace perftally::events
