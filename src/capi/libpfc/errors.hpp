// libpfc's error codes say little, so each thread keeps the cause and the fix of its last failure.
#pragma once

#include "base/result.hpp"
#include "counting/library_call.hpp"

namespace perftally::libpfc {

/// Records `error` for a call that returns a PFC_ERR_ code, and returns `code`.
int fail(int code, const Error& error);
/// Records it for a call that returns no such code, and sets errno. Returns -1.
int fail_with_errno(const Error& error);
/// What the thread's last fail_with_errno() set, and 0 from then on.
int take_errno();

/// A library call, which would otherwise restore the errno that fail_with_errno() has set.
template <class Work>
auto call_with_errno(const Work& work) {
  take_errno();
  const auto result = counting::library_call(work);
  if (const int code = take_errno()) errno = code;
  return result;
}

}  // namespace perftally::libpfc
