#include "translator/linux/freezing/frozen_code.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>

#include "translator/core/code_cache.hpp"
#include "translator/core/code_map.hpp"
#include "translator/core/stale_code.hpp"
#include "translator/linux/freezing/kernel_writes.hpp"
#include "translator/linux/freezing/write_faults.hpp"
#include "translator/linux/signals/signal_actions.hpp"

namespace perftally::translator {
namespace {

constexpr int frozen_protection = PROT_READ | PROT_EXEC;
constexpr int thawed_protection = frozen_protection | PROT_WRITE;
constexpr Range all_memory{0, Address{1} << 63};

/// Each frozen page can add two mappings, of the 65,530 that a process may usually have.
constexpr Word most_frozen_pages = 2048;

struct PageHistory {
  static constexpr std::uint8_t most_thaws = 5;

  std::uint16_t samples;
  std::uint8_t thaws;
};

/// A freeze and a thaw cost about as much as 32,000 checks. Each thaw doubles the wait, so that a
/// page that is often written spends most of its time checked.
Word samples_to_freeze(const PageHistory& history) {
  return Word{std::min(process.settings.hot_passes, 64U)} << history.thaws;
}

/// Pages that share an entry only get frozen sooner or later than they deserve.
PageHistory& history_of(Address page) {
  static PageHistory histories[1 << 13];
  return histories[page / page_size % std::size(histories)];
}

std::atomic<bool> has_started;
std::atomic<bool> has_stopped;
std::atomic<Address> lowest_frozen{~Address{0}};
std::atomic<Address> end_of_frozen;
Word frozen_pages;
Word thaws;

/// Makes write faults reach the translator. Each thread does its part as it next resumes.
bool start_freezing(const Locked& lock) {
  if (has_started) return true;
  // A vfork child has signal actions of its own, which we cannot change from here.
  bool has_guests = false;
  for_each_thread(lock, [&](const Thread& thread) { has_guests |= thread.shares_only_memory; });
  if (has_guests) return false;
  has_started = true;
  process.freezes_code = true;
  if (!can_catch_write_faults()) stop_freezing(lock);
  return !has_stopped;
}

/// A stack that grows passes the protection of its lowest page on to the new pages. Only a stack
/// accepts PROT_GROWSDOWN.
bool is_in_growing_stack(Address page) {
  return sys(SYS_mprotect, page, page_size, thawed_protection | PROT_GROWSDOWN) != -EINVAL;
}

void freeze(const Locked& lock, Address page) {
  const Range range{page, page + page_size};
  // A thread that starts a system call announces that, and then reads the bounds. We do the
  // reverse, so at least one of us sees the other.
  lowest_frozen = std::min(lowest_frozen.load(), range.start);
  end_of_frozen = std::max(end_of_frozen.load(), range.end);
  if (kernel_may_be_writing(lock, range) || !start_freezing(lock)) return;
  if (!all_threads_take_faults(lock) || is_in_growing_stack(page)) return;
  if (failed(sys(SYS_mprotect, page, page_size, frozen_protection))) return;
  code_map(lock).note_frozen(range);
  ++frozen_pages;
}

/// `pages` must all be frozen. False if the kernel has no room for another mapping.
bool thaw_pages(const Locked& lock, Range pages) {
  look_for_stale_code(lock, pages);
  ++thaws;
  code_cache(lock).drop_unchecked_at_once(lock, pages);
  if (failed(sys(SYS_mprotect, pages.start, pages.end - pages.start, thawed_protection)))
    return false;
  code_map(lock).note_thawed(pages);
  for (Address page = pages.start; page != pages.end; page += page_size) {
    PageHistory& history = history_of(page);
    if (history.thaws < PageHistory::most_thaws) ++history.thaws;
    --frozen_pages;
  }
  return true;
}

bool try_to_thaw(const Locked& lock, Range range) {
  const Address end = page_ceiling(std::min(range.end, all_memory.end));
  for (Range part{page_floor(range.start), end}; part.start < end; part = {part.end, end}) {
    if (code_map(lock).frozen().holds(part.start, part) && !thaw_pages(lock, part)) return false;
  }
  return true;
}

}  // namespace

bool may_freeze(const Locked& lock, Address address) {
  // The models cost far more than the checks, and would see a retried store twice.
  return process.launched() && process.settings.hot_passes != 0 && !has_stopped &&
         !process.fills_logs && !process.limits_memory && !process.history.has_filter &&
         code_map(lock).changes_only_by_stores(address);
}

std::int32_t checks_per_sample() {
  // With the sample itself that usually makes 509 checks: a prime, which keeps step with no loop.
  return static_cast<std::int32_t>(std::clamp(process.settings.hot_passes, 2U, 508U));
}

bool keeps_sampled_block(const Locked& lock, const Thread& thread) {
  const Address page = page_floor(thread.context.pc);
  const bool is_sample = thread.freezing.checks_until_sample < 0;
  if (!is_sample || code_map(lock).frozen().overlaps({page, page + 1})) return false;
  if (frozen_pages == most_frozen_pages || !may_freeze(lock, page)) return true;
  PageHistory& history = history_of(page);
  if (++history.samples < samples_to_freeze(history)) return true;
  history.samples = 0;
  // The kernel could not write a signal frame to a frozen stack.
  const bool stack_is_code = code_map(lock).known_area(thread.context.stack_pointer()).executable;
  stack_is_code ? stop_freezing(lock) : freeze(lock, page);
  return true;
}

Range frozen_bounds() { return {lowest_frozen, end_of_frozen}; }

bool has_started_freezing() { return has_started; }

bool has_stopped_freezing() { return has_stopped; }

Word thaw_count(const Locked& /*lock*/) { return thaws; }

void thaw(const Locked& lock, Range range) {
  // Thawing a page between two frozen ones splits a mapping, whereas thawing all merges them.
  if (frozen_pages != 0 && range.start < range.end && !try_to_thaw(lock, range)) thaw_all(lock);
}

void thaw_all(const Locked& lock) {
  if (frozen_pages != 0 && !try_to_thaw(lock, all_memory))
    give_up("the translator cannot make generated code writable again; raise vm.max_map_count");
}

void stop_freezing(const Locked& lock) {
  if (process.freezes_code) {
    thaw_all(lock);
    // Waits for the threads that have yet to fault in a discarded fragment.
    if (thaws != 0) flush_code_cache(lock);
    process.freezes_code = false;
  }
  if (has_started) rewrap_signal_action(SIGSEGV);
  has_stopped = true;
}

}  // namespace perftally::translator
