// Keeps the library's translator informed of what native code does to signal actions and to code.
//
// An *audit* asks the kernel for every signal action and mapping, and hashes all unchecked code. It
// finds any change, but takes some 50 microseconds, and longer in a large program. So audits get
// only a small share of the time. If regions need more, or if there are other threads, we hook the
// system calls in libc as well (see linux/native_calls.hpp). Libraries that can go around libc are
// found by their code, and audits are left to find what generated code or another process does.
#pragma once

#include "translator/linux/system_calls.hpp"

namespace perftally::translator {

/// Whether a thread that attaches now must call audit_at_attach(). Takes no lock.
bool attach_needs_audit();
void audit_at_attach(const Locked& lock);
/// These two let a region's count be flagged if the region has missed something.
bool end_of_region_needs_audit();
void audit_at_end_of_region(const Locked& lock);
/// If a translated thread's call sends a signal, makes sure that its handler is wrapped.
void audit_before_system_call(const SystemCall& call);
/// Makes the next attach audit, however soon it comes. Takes no lock.
void request_audit();

/// Call it before code runs translated beside a thread that runs natively.
void expect_native_threads(const Locked& lock);
/// Whether all the hooks are in place.
bool native_calls_are_hooked();

/// Rises whenever a handler or code is found to have changed without our knowledge.
Word unseen_changes();

}  // namespace perftally::translator
