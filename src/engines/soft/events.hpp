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

/// Whether the event comes from a model of the caches or the branch predictor. `name` is canonical,
/// but may have modifiers.
bool is_modelled(std::string_view name);
/// A bit for each modelled translator::Event that is asked for.
unsigned models_of(std::span<const events::Event> events);

/// Whether the perf engine counts the event beside the translator: software events, tracepoints,
/// times and the like. Such a count includes the translator's work, and is to be flagged
/// `perturbed`.
bool stays_with_kernel(const events::Event& event);

/// The reason for an event that has no tally_index() and does not stay with the kernel.
std::string why_uncounted(const events::Event& event);

/// For an event that has a tally_index(): engine `soft`, counted as "instructions:u" or the like.
std::shared_ptr<const EventLabel> label_of(const events::Event& event);
/// The same event as the soft engine has opened it.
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
