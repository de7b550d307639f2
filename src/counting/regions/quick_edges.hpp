// The quick paths of ThreadRegions, for the usual hot loop: every counter is read in user space,
// regions nest, their names are known, and no segment has a flaw.
#pragma once

#include "counting/regions/thread_regions.hpp"
#include "counting/same_name.hpp"

namespace perftally::counting {

/// With no other Counters to flag, perturb_open_regions() comes down to `++perturbations`.
[[gnu::always_inline]] inline bool ThreadRegions::is_quick() const {
  return perftally_open_edge == quick_top_ && meter_->has_quick_paths() &&
         switches_.load(std::memory_order_relaxed) == switches_at_start_ &&
         process_scope_meters.load(std::memory_order_relaxed) == 0;
}

[[gnu::always_inline]] inline bool ThreadRegions::decode_quickly() {
  if (interrupted_.load(std::memory_order_relaxed) || !calls_.innermost().origin.flags.empty() ||
      !has_plain_header(record_.data())) [[unlikely]]
    return false;
  for (EventSum& event : sums_) {
    if (!event.reads.page_held() || !event.reads.has_clock() || !event.reads.is_short())
        [[unlikely]]
      return false;
    event.segment = {event.reads.raw(), event.reads.time_ns()};
  }
  return true;
}

/// Ends the open segment. Returns false, and changes nothing, if that segment is not plain.
[[gnu::always_inline]] inline bool ThreadRegions::stop_quickly() {
  // Take our edge off the stack first, or a region in a signal handler would overwrite the record.
  perftally_open_edge = &idle_edge;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (!decode_quickly()) [[unlikely]] {
    perftally_open_edge = quick_top_;
    return false;
  }
  Pending* pending = calls_.innermost().name->pending.data();
  for (EventSum& event : sums_) {
    const auto [raw, time_ns] = event.segment;
    const UsageNumbers segment{raw, event.decoder.bias[0], time_ns, time_ns};
    event.sum += segment;
    pending++->exclusive += segment;
    *const_cast<std::uint64_t*>(event.reads.start_words) = not_read;
    *const_cast<std::uint64_t*>(event.reads.stop_words) = not_read;
  }
  return true;
}

[[gnu::always_inline]] inline const perftally_edge* ThreadRegions::start_quickly() {
  const perftally_edge* const edge = meter_->begin_quickly(record_.data());
  if (edge == nullptr) __builtin_unreachable();  // Spares the callers a test.
  return quick_top_ = edge;
}

[[gnu::always_inline]] inline const perftally_edge* ThreadRegions::enter_quickly(
    std::string_view name, const void* stack) {
  NameTotals* const entered = recent_name(name);
  if (!is_quick() || entered == nullptr || !same_name(entered->name, name) || !calls_.has_room() ||
      !(calls_.empty() || stop_quickly())) [[unlikely]]
    return nullptr;
  push_call(*entered, {.stack = stack}, switches_at_start_);
  RegionTable::count_entering(*entered->entry);  // NOLINT(bugprone-unchecked-optional-access)
  ++perturbations;
  return start_quickly();
}

/// Ends the innermost call.
[[gnu::always_inline]] inline const perftally_edge* ThreadRegions::finish_quickly() {
  const Call& call = calls_.innermost();
  NameTotals& name = *call.name;
  if (!calls_.innermost_nests() || call.switches != switches_at_start_ || !name.entry ||
      name.flaws_at_entry != flaws_.now() || !stop_quickly()) [[unlikely]]
    return nullptr;
  calls_.pop();
  --name.open_calls;
  Pending* pending = name.pending.data();
  region_format::EventTotals* slot = name.entry->slots.data();
  for (const EventSum& event : sums_) {
    const UsageNumbers inclusive = event.sum - pending->sum_at_entry;
    const UsageNumbers exclusive = pending->exclusive;
    pending->sum_at_entry = event.sum;  // For an outer call of the same name.
    pending++->exclusive = {};
    RegionTable::add_numbers(slot->inclusive, inclusive);
    RegionTable::add_numbers(slot++->exclusive, exclusive);
  }
  RegionTable::count_leaving(*name.entry);
  ++perturbations;
  if (!calls_.empty()) return start_quickly();
  meter_->abandon_quickly();
  return quick_top_ = &idle_edge;
}

[[gnu::always_inline]] inline const perftally_edge* ThreadRegions::leave_quickly(
    std::uint64_t serial) {
  if (!is_quick() || calls_.empty() || calls_.innermost().serial != serial) [[unlikely]]
    return nullptr;
  return finish_quickly();
}

[[gnu::always_inline]] inline const perftally_edge* ThreadRegions::leave_innermost_quickly(
    const void* stack) {
  if (!is_quick() || calls_.empty()) return nullptr;
  const Call& call = calls_.innermost();
  if (call.origin.stack != stack || call.suspect != nullptr) return nullptr;
  NameTotals* const name = call.name;
  const perftally_edge* const edge = finish_quickly();
  if (edge == nullptr) return nullptr;
  --unowned_open_;
  last_unowned_ = name;
  return edge;
}

}  // namespace perftally::counting
