// Keeps the cause and fix of each thread's last failure, because libpfc's error codes say little.
#pragma once

#include "base/result.hpp"
#include "counting/library_call.hpp"

namespace perftally::libpfc {

/// Records `error` for a call that returns a PFC_ERR_ code, and returns `code`.
int fail(int code, const Error& error);
/// Records `error` for a call that reports through errno, sets errno, and returns -1.
int fail_with_errno(const Error& error);
/// Returns the errno that this thread's last fail_with_errno() set, and clears it.
int take_errno();

/// Like counting::library_call(), but keeps an errno that fail_with_errno() has set.
template <class Work>
auto call_with_errno(const Work& work) {
  take_errno();
  const auto result = counting::library_call(work);
  if (const int code = take_errno()) errno = code;
  return result;
}

}  // namespace perftally::libpfc
