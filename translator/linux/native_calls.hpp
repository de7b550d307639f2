// Hooks in libc and the dynamic loader, by which the library's translator sees the system calls of
// native threads that change signal actions or mappings, or open files for writing.
#pragma once

#include "translator/linux/system_calls.hpp"

namespace perftally::translator {

/// The hooks send these calls to make_native_call().
inline constexpr int hooked_calls[] = {
    SYS_rt_sigaction,  SYS_mmap,   SYS_munmap,  SYS_mprotect,   SYS_mremap,     SYS_madvise,
    SYS_pkey_mprotect, SYS_openat, SYS_openat2, old_call::open, old_call::creat};

struct NativeResult {
  long value;
  /// Not 0 if libc must still make the call, whose number is then the `value`. There it can block,
  /// and be cancelled.
  Word is_left_to_libc;
};

/// Handles one of `hooked_calls` for a native thread. Takes the lock only if code may change.
extern "C" [[gnu::visibility("hidden")]] NativeResult make_native_call(const SystemCall* call);

/// Call it before any thread of a process without a launcher opens a file for writing.
void before_opening_to_write(int directory, Address path);

/// What code may do with system calls that it makes without libc, and that no hook would see.
struct OwnCalls {
  bool sets_handlers;
  bool changes_code;
};

// The rest is defined in x86_64/.

OwnCalls own_calls_in(const Locked& lock, Range text);

/// Patches in the hooks. False if some calls will still go unseen. Call it only once.
bool hook_native_calls(const Locked& lock);
/// The `attach` of another copy of the library, if that copy has hooked libc. Otherwise 0.
Address attach_of_other_hooks(Address libc_sigaction);
/// If a translated thread has just taken a hook's jump, continues in libc as if there were no hook,
/// and returns true.
bool step_over_hook(Thread& thread);

}  // namespace perftally::translator
