#include "capi/libpfc/event_string.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>

#include "base/text.hpp"
#include "events/machine/cpu_tables.hpp"
#include "events/names/portable.hpp"
#include "events/tables/libpfm_library.hpp"
#include "kmod/pmu/events.h"
#include "os/process_wide.hpp"
#include "text/tables/table.hpp"

namespace perftally::libpfc {
namespace {

constexpr std::uint64_t edge = PMU_BIT(18);
constexpr std::uint64_t invert = PMU_BIT(23);
constexpr unsigned threshold_shift = 24;
constexpr std::uint64_t threshold_bits = invert | std::uint64_t{0xff} << threshold_shift;

/// An event of libpfm4, which is where the names in event strings come from.
struct NamedEvent {
  std::string event;  ///< In lower case, as is the unit mask.
  std::string umask;  ///< Empty for an event that has none.
  /// The event-select value, less the mode and enable bits. It may have a threshold or edge bit.
  std::uint64_t config = 0;
  std::string description;

  [[nodiscard]] std::string name() const { return event + '.' + (umask.empty() ? "0" : umask); }
};

/// The user, kernel, pin control, interrupt and enable bits.
constexpr std::uint64_t control_bits = 0x5b'0000;

std::vector<NamedEvent> load_events(const std::string& pmu) {
  std::vector<NamedEvent> all;
  const auto& library = events::Libpfm::for_any_cpu();
  if (!library) return all;
  for (events::Listing& listing : library->events_of(pmu)) {
    const auto encoded = library->encode(pmu + "::" + listing.name);
    if (!encoded || encoded->config1 != 0) continue;
    const auto parts = split(listing.name, ':');
    all.push_back({.event = lowercase(parts[0]),
                   .umask = parts.size() > 1 ? lowercase(parts[1]) : "",
                   .config = encoded->config & ~control_bits,
                   .description = std::move(listing.description)});
  }
  return all;
}

/// The events of a libpfm PMU that need only the event-select register. Empty for an unknown PMU.
/// The result is valid until the process ends.
const std::vector<NamedEvent>& events_of(const std::string& libpfm_pmu) {
  const os::ProcessWide<std::map<std::string, std::vector<NamedEvent>>> by_pmu;
  const auto [place, is_new] = by_pmu->try_emplace(libpfm_pmu);
  if (is_new) place->second = load_events(libpfm_pmu);
  return place->second;
}

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view take_word(std::string_view& text) {
  const auto word = text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_"));
  text.remove_prefix(word.size());
  return word;
}

/// Parses a number in C's syntax, including octal.
std::optional<std::uint64_t> take_number(std::string_view& text) {
  if (text.empty() || text[0] < '0' || text[0] > '9') return std::nullopt;
  const std::string copy{text};
  char* end = nullptr;
  const std::uint64_t number = std::strtoull(copy.c_str(), &end, 0);
  text.remove_prefix(static_cast<std::size_t>(end - copy.c_str()));
  return number;
}

std::optional<std::uint64_t> as_byte(std::string_view word) {
  const auto number = take_number(word);
  return word.empty() && number <= 0xffU ? number : std::nullopt;
}

/// `name` is "event.umask", and either half may be a number.
std::optional<std::uint64_t> look_up(std::string_view name, const std::string& libpfm_pmu) {
  const auto halves = split(name, '.');
  const auto code = as_byte(halves[0]);
  const auto umask = as_byte(halves[1]);
  for (const NamedEvent& known : events_of(libpfm_pmu)) {
    if (code ? (known.config & event_bits) != *code : known.event != halves[0]) continue;
    if (known.umask == halves[1]) return known.config;
    if (!umask) continue;
    if (!code && known.umask.empty()) return known.config | *umask << 8;
    // Skip event code 0: it stands for a fixed counter, which some names list as an alternative.
    if ((known.config & event_bits) != 0) return (known.config & event_bits) | *umask << 8;
  }
  return std::nullopt;
}

std::optional<std::uint64_t> look_up_own(std::string_view name, const pmu_layout& core) {
  // libpfc ran only on Intel, so the numbers in its users' programs are Intel's.
  if (core.vendor != PMU_INTEL && as_byte(name.substr(0, name.find('.')))) return std::nullopt;
  return look_up(name, pmu_name_core(&core).libpfm_pmu);
}

/// Applies `rest`, the text after the unit mask, to the event. Stops at what it cannot parse.
void add_suffixes(ParsedEvent& event, std::string_view rest) {
  std::uint64_t& config = event.select;
  if (const bool below = take(rest, "<"); below || take(rest, ">=")) {
    const auto threshold = take_number(rest);
    event.is_misread = !threshold || *threshold > 0xff;
    if (!threshold) {
      config |= PMU_USER;
      return;
    }
    config &= ~threshold_bits;
    config |= (*threshold & 0xff) << threshold_shift | (below ? invert : 0);
  }
  std::string_view modes = "u";
  if (take(rest, ":")) {
    modes = rest.substr(0, rest.find_first_not_of("uka"));
    rest.remove_prefix(modes.size());
  }
  for (const char mode : modes) {
    config |= mode == 'u' ? PMU_USER : mode == 'k' ? PMU_KERNEL : PMU_ANY_THREAD;
  }
  event.is_misread |= !trim(rest).empty();
}

Error unknown_name(std::string_view name) {
  if (const auto& library = events::Libpfm::for_any_cpu(); !library) return library.error();
  return {Errc::unknown_event, fmt::format("neither this CPU nor Haswell has an event {}", name),
          "take a name that pfcDumpEvts prints"};
}

/// Whether `event` is a portable event with the same encoding on its own CPU and on `core`. An
/// example is retired loads, which has been renamed since Haswell.
bool is_same_portable_event(const ParsedEvent& event, const pmu_layout& core) {
  return std::ranges::any_of(events::portable_names(), [&](const events::PortableName& portable) {
    const auto there =
        events::find_mappings(portable.name, events::Vendor::intel, event.microarchitecture);
    std::uint64_t here = 0;
    bool proxy = false;
    return !there.empty() &&
           pmu_portable_event(&core, std::string{portable.name}.c_str(), &here, &proxy) &&
           here == there.front()->config && here == (event.select & identity_bits);
  });
}

void add_lines(std::string& text, const std::string& heading, const std::string& libpfm_pmu) {
  const auto& known = events_of(libpfm_pmu);
  TextTable table{.columns = {{}, {}, {}}};
  for (const NamedEvent& event : known)
    table.add({event.name(), fmt::format("{:#010x}", event.config), event.description});
  if (!known.empty()) text += heading + '\n' + table.text();
}

}  // namespace

Result<ParsedEvent> parse_event_string(std::string_view text, const pmu_layout& core) {
  const std::string lower = lowercase(text);
  std::string_view rest = lower;
  const bool counts_edges = take(rest, "*");
  const std::string_view event = take_word(rest);
  const std::string_view umask = take(rest, ".") ? take_word(rest) : "";
  if (event.empty() || umask.empty()) {
    return Error{Errc::invalid_argument, fmt::format("'{}' is no event string", printable(text)),
                 "write [*]event.umask[>=N|<N][:modes]"};
  }

  const std::string name = fmt::format("{}.{}", event, umask);
  const auto own = look_up_own(name, core);
  const auto config = own ? own : look_up(name, haswell_pmu);
  if (!config) return unknown_name(name);
  const pmu_core_names names = own ? pmu_name_core(&core) : pmu_core_names{"haswell", haswell_pmu};
  ParsedEvent parsed{*config | (counts_edges ? edge : 0) | PMU_ENABLE, name, names.libpfm_pmu,
                     names.microarchitecture};
  add_suffixes(parsed, rest);
  return parsed;
}

Result<void> check_meaning(const ParsedEvent& event, const pmu_layout& core) {
  const std::string own_pmu = pmu_name_core(&core).libpfm_pmu;
  const std::uint64_t identity = event.select & identity_bits;
  if (event.libpfm_pmu == own_pmu || is_same_portable_event(event, core)) return {};
  if (const auto own = look_up_own(event.name, core); own && (*own & identity_bits) == identity) {
    return {};
  }
  Error error{Errc::unsupported,
              fmt::format("{} is an event of {}, and may count something else on this CPU",
                          event.name, event.microarchitecture),
              "use a name of this CPU from pfcDumpEvts, or its event-select value"};
  const auto& known = events_of(own_pmu);
  if (const auto same = std::ranges::find(known, identity, &NamedEvent::config);
      same != known.end()) {
    error.fix += fmt::format("; here that encoding is {}", same->name());
  }
  return error;
}

std::string list_event_strings(const pmu_layout& core) {
  if (const auto& library = events::Libpfm::for_any_cpu(); !library) {
    return library.error().message() + '\n';
  }
  const std::string own_pmu = pmu_name_core(&core).libpfm_pmu;
  std::string text;
  add_lines(text, fmt::format("Events of this CPU ({}):", own_pmu), own_pmu);
  if (own_pmu != haswell_pmu) {
    add_lines(text, "Events of Haswell, which count only where they are known to mean the same:",
              haswell_pmu);
  }
  return text;
}

}  // namespace perftally::libpfc
