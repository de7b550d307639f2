// Write-protects ("freezes") hot pages of generated code, so that their blocks need no code check.
//
// Code in writable memory starts out checked. Checked blocks take samples, and a page that is
// sampled often enough is frozen: the CodeMap then treats it as read-only code, and each fragment
// that is sampled there is translated again. Anything that is about to write to the page "thaws" it
// first, which discards its unchecked translations and makes it writable again. The program's own
// stores get there by a fault (write_faults.hpp), and the kernel's by a look at each system call
// (kernel_writes.hpp). Once the program does something whose writes we cannot foresee, freezing
// stops for good.
#pragma once

#include "translator/core/thread.hpp"
#include "translator/support/range_set.hpp"

namespace perftally::translator {

/// Whether checked code at `address` could be frozen, and should therefore take samples.
bool may_freeze(const Locked& lock, Address address);
/// How many checked blocks a thread runs between two samples.
std::int32_t checks_per_sample();
/// Call it when the check of the block at the thread's pc has failed. If that was only a sample,
/// freezes the page once it is hot. False if the block should be translated again: its bytes have
/// changed, or it needs no check any more.
bool keeps_sampled_block(const Locked& lock, const Thread& thread);

/// A range that includes every page that has ever been frozen. Needs no lock.
Range frozen_bounds();
/// Whether this process, or one that it was forked from, has ever prepared to freeze code.
bool has_started_freezing();
bool has_stopped_freezing();
/// Goes up whenever a page is thawed.
Word thaw_count(const Locked& lock);

// The caller of these must not be `in_cache`.

/// Thaws the frozen pages that overlap `range`.
void thaw(const Locked& lock, Range range);
void thaw_all(const Locked& lock);
/// Thaws all pages, and leaves all writable code checked from now on.
void stop_freezing(const Locked& lock);

}  // namespace perftally::translator
