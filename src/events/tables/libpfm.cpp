#include "events/tables/libpfm.hpp"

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
struct Target {
  std::string name;
  const CorePmu* core = nullptr;  ///< Null where the machine hides its PMU.
};

std::vector<Target> targets_for(const Machine& machine, const Libpfm& library) {
  std::vector<Target> targets;
  if (machine.origin == Origin::host && !machine.hybrid()) {
    const CorePmu* core = machine.core_pmus.empty() ? nullptr : &machine.core_pmus.front();
    for (std::string& name : library.detected_pmus()) targets.push_back({std::move(name), core});
  } else {
    for (const CorePmu& core : machine.core_pmus) {
      if (!core.libpfm_pmu.empty()) targets.push_back({core.libpfm_pmu, &core});
    }
  }
  if (machine.vendor == Vendor::intel) {
    for (const CorePmu& core : machine.core_pmus) targets.push_back({"ix86arch", &core});
  }
  return targets;
}

/// A name as libpfm takes it, and perf's modifiers that were mixed into it.
struct Request {
  std::string pmu;
  std::string event;
  Modifiers modifiers;
};

Result<Request> parse_request(std::string_view text) {
  Request request;
  std::string_view rest = text;
  if (const std::size_t end = text.find("::"); end != std::string_view::npos) {
    request.pmu = lowercase(text.substr(0, end));
    rest.remove_prefix(end + 2);
  }
  const auto parts = split(rest, ':');
  request.event = parts.front();
  for (const std::string_view part : std::span{parts}.subspan(1)) {
    // e and i are libpfm's edge and invert here.
    if (part.find_first_not_of("uUkKhpPGHD") == std::string_view::npos) {
      PERFTALLY_TRY(add_modifiers(request.modifiers, part, text));
    } else {
      request.event += fmt::format(":{}", part);
    }
  }
  return request;
}

/// libpfm's own "u=1" and "k=0" come back as exclusions.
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

/// An event of one of the host's other PMUs, such as RAPL or an uncore box.
std::optional<Event> find_outside_cores(const Machine& machine, const Libpfm& library,
                                        const Request& request, Event event) {
  const auto encoded =
      library.encode(request.pmu.empty() ? request.event : request.pmu + "::" + request.event);
  // Its "perf" PMUs only repeat names that we have already tried.
  if (!encoded || encoded->is_core || encoded->pmu.starts_with("perf")) return std::nullopt;
  for (const Pmu& pmu : Pmu::all(machine)) {
    Encoding encoding = pmu.blank();
    if (encoding.type != encoded->type || encoding.kind == PmuKind::core) continue;
    encoding.config = encoded->config;
    encoding.config1 = encoded->config1;
    event.encodings.push_back(std::move(encoding));
  }
  if (event.encodings.empty()) event.unavailable = "this machine has no PMU for " + encoded->pmu;
  return event;
}

}  // namespace

Result<std::optional<Event>> find_in_libpfm(const Machine& machine, std::string_view text) {
  const std::optional<Event> nothing;
  const Result<Libpfm>& library = library_for(machine);
  const auto request = parse_request(text);
  if (!library || !request) return nothing;

  Event event{.canonical = request->event, .modifiers = request->modifiers};
  bool is_known = false;
  std::optional<Error> refusal;
  for (const Target& target : targets_for(machine, *library)) {
    if (!request->pmu.empty() && request->pmu != target.name) continue;
    const auto encoded = library->encode(target.name + "::" + request->event);
    if (!encoded) {
      if (encoded.error().code != Errc::not_found && !refusal) refusal = encoded.error();
      continue;
    }
    is_known = true;
    add_levels(event.modifiers, *encoded);
    if (target.core != nullptr) add_core_encoding(event, machine, *target.core, *encoded);
  }
  if (is_known) return std::optional{std::move(event)};
  if (refusal) return *refusal;
  if (machine.origin != Origin::host) return nothing;
  return find_outside_cores(machine, *library, *request, std::move(event));
}

std::vector<Listing> list_libpfm(const Machine& machine) {
  std::vector<Listing> all;
  const Result<Libpfm>& library = library_for(machine);
  if (!library) return all;
  for (const Target& target : targets_for(machine, *library)) {
    for (Listing& listing : library->events_of(target.name)) {
      // Some unit masks are no event without another mask or a value.
      if (library->encode(target.name + "::" + listing.name)) all.push_back(std::move(listing));
    }
  }
  return all;
}

std::string_view libpfm_failure(const Machine& machine) {
  const Result<Libpfm>& library = library_for(machine);
  return library ? std::string_view{} : library.error().cause;
}

}  // namespace perftally::events
