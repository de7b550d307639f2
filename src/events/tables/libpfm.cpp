// Resolves vendors' event names through libpfm4.
#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "events/machine/pmu.hpp"
#include "events/names/syntax.hpp"
#include "events/planning/core_encoding.hpp"
#include "events/tables/libpfm_library.hpp"

namespace perftally::events {
namespace {

const Result<Libpfm>& library_for(const Machine& machine) {
  return machine.origin == Origin::host ? Libpfm::for_host() : Libpfm::for_any_cpu();
}

/// One of libpfm's PMUs, and the core PMU that it describes.
struct LibpfmPmu {
  std::string name;
  const CorePmu* core = nullptr;  ///< Null if the machine exposes no PMU.
};

std::vector<LibpfmPmu> libpfm_pmus(const Machine& machine, const Libpfm& library) {
  std::vector<LibpfmPmu> pmus;
  if (machine.origin == Origin::host && !machine.hybrid()) {
    const CorePmu* core = machine.core_pmus.empty() ? nullptr : &machine.core_pmus.front();
    for (std::string& name : library.detected_pmus()) pmus.push_back({std::move(name), core});
  } else {
    for (const CorePmu& core : machine.core_pmus) {
      if (!core.libpfm_pmu.empty()) pmus.push_back({core.libpfm_pmu, &core});
    }
  }
  if (machine.vendor == Vendor::intel) {
    for (const CorePmu& core : machine.core_pmus) pmus.push_back({"ix86arch", &core});
  }
  return pmus;
}

/// An event name in libpfm's syntax, with perf's modifiers taken out.
struct LibpfmName {
  std::string pmu;
  std::string event;
  Modifiers modifiers;
};

Result<LibpfmName> parse_libpfm_name(std::string_view text) {
  LibpfmName wanted;
  std::string_view rest = text;
  if (const std::size_t end = text.find("::"); end != std::string_view::npos) {
    wanted.pmu = lowercase(text.substr(0, end));
    rest.remove_prefix(end + 2);
  }
  const auto parts = split(rest, ':');
  wanted.event = parts.front();
  for (const std::string_view part : std::span{parts}.subspan(1)) {
    // Here e and i are libpfm's edge and invert, and not perf's modifiers.
    if (part.find_first_not_of("uUkKhpPGHD") == std::string_view::npos) {
      PERFTALLY_TRY(add_modifiers(wanted.modifiers, part, text));
    } else {
      wanted.event += fmt::format(":{}", part);
    }
  }
  return wanted;
}

/// libpfm returns its own qualifiers "u=1" and "k=0" as exclude bits.
void add_levels(Modifiers& modifiers, const Libpfm::Encoded& encoded) {
  if (encoded.exclude_user == encoded.exclude_kernel) return;
  (encoded.exclude_user ? modifiers.kernel : modifiers.user) = true;
}

void add_core_encoding(Event& event, const Machine& machine, const CorePmu& core,
                       const Libpfm::Encoded& encoded) {
  if (std::ranges::count(event.encodings, core.name, &Encoding::pmu) > 0) return;
  event.encodings.push_back(raw_encoding(machine, core, encoded.config));
  event.encodings.back().config1 = encoded.config1;
}

/// Finds an event of a host PMU that is not a core's, such as RAPL or an uncore PMU.
std::optional<Event> find_outside_cores(const Machine& machine, const Libpfm& library,
                                        const LibpfmName& wanted, Event event) {
  const auto encoded =
      library.encode(wanted.pmu.empty() ? wanted.event : wanted.pmu + "::" + wanted.event);
  // libpfm's "perf" PMUs only repeat names that our other sources have already tried.
  if (!encoded || encoded->is_core || encoded->pmu.starts_with("perf")) return std::nullopt;
  for (const Pmu& pmu : Pmu::all(machine)) {
    Encoding encoding = pmu.blank();
    if (encoding.type != encoded->type || encoding.is_core()) continue;
    encoding.config = encoded->config;
    encoding.config1 = encoded->config1;
    event.encodings.push_back(std::move(encoding));
  }
  if (!event.encodings.empty()) return event;
  event.unavailable = "this machine has no PMU for " + encoded->pmu;
  event.missing_pmu = MissingPmu::named;
  return event;
}

}  // namespace

Result<std::optional<Event>> find_in_libpfm(const Machine& machine, std::string_view text) {
  const std::optional<Event> nothing;
  const Result<Libpfm>& library = library_for(machine);
  const auto wanted = parse_libpfm_name(text);
  if (!library || !wanted) return nothing;

  Event event{.canonical = wanted->event, .modifiers = wanted->modifiers};
  bool is_known = false;
  std::optional<Error> rejection;
  for (const LibpfmPmu& pmu : libpfm_pmus(machine, *library)) {
    if (!wanted->pmu.empty() && wanted->pmu != pmu.name) continue;
    const auto encoded = library->encode(pmu.name + "::" + wanted->event);
    if (!encoded) {
      if (encoded.error().code != Errc::not_found && !rejection) rejection = encoded.error();
      continue;
    }
    is_known = true;
    add_levels(event.modifiers, *encoded);
    if (pmu.core != nullptr) add_core_encoding(event, machine, *pmu.core, *encoded);
  }
  if (is_known) return std::optional{std::move(event)};
  if (rejection) return *rejection;
  if (machine.origin != Origin::host) return nothing;
  return find_outside_cores(machine, *library, *wanted, std::move(event));
}

std::vector<Listing> list_libpfm(const Machine& machine) {
  std::vector<Listing> all;
  const Result<Libpfm>& library = library_for(machine);
  if (!library) return all;
  for (const LibpfmPmu& pmu : libpfm_pmus(machine, *library)) {
    for (Listing& listing : library->events_of(pmu.name)) {
      // Some unit masks are valid only with another mask or a value.
      if (library->encode(pmu.name + "::" + listing.name)) all.push_back(std::move(listing));
    }
  }
  return all;
}

std::string_view libpfm_failure(const Machine& machine) {
  const Result<Libpfm>& library = library_for(machine);
  return library ? std::string_view{} : library.error().cause;
}

}  // namespace perftally::events
