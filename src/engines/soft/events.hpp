// Which events the translator counts, which stay with the kernel, and why the rest are unavailable.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "engines/counted_event.hpp"
#include "translator/abi/tally.hpp"

namespace perftally::soft {

/// The event's index in the translator's EventCounts. Empty if the translator does not count it.
std::optional<translator::Event> tally_index(const events::Event& event);
/// Whether the translator counts any of the events.
bool counts_any(std::span<const events::Event> events);

/// Whether the event is simulated by a cache, TLB or branch model. `name` must be canonical, but
/// may have modifiers.
bool is_modelled(std::string_view name);
/// A mask with a bit for each modelled translator::Event among `events`.
unsigned models_of(std::span<const events::Event> events);

/// Whether the perf engine counts the event beside the translator: software events, tracepoints,
/// times and the like. Such a count includes the translator's work, and is to be flagged
/// `perturbed`.
bool stays_with_kernel(const events::Event& event);

/// Why the event is unavailable. It must have no tally_index(), and not stay with the kernel.
std::string why_uncounted(const events::Event& event);

/// Labels an event that has a tally_index(): engine `soft`, counted as "instructions:u" or similar.
std::shared_ptr<const EventLabel> label_of(const events::Event& event);
/// Describes the event as the soft engine counts it: in user mode only, and with no encodings.
CountedEvent counted(events::Event event);

inline Status status_of(const EventLabel& label) {
  return is_modelled(label.counted_as) ? Status::modelled : Status::exact;
}

inline Measurement measured(const EventLabel& label, std::uint64_t value, std::uint64_t time_ns,
                            Flags flags) {
  return {.status = status_of(label),
          .flags = flags,
          .value = value,
          .raw = value,
          .enabled_ns = time_ns,
          .running_ns = time_ns};
}

}  // namespace perftally::soft
