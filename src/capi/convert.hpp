// Converts between the structures of the C interface and their C++ counterparts.
#pragma once

#include <perftally/perftally.h>

#include <algorithm>
#include <cstring>
#include <perftally/perftally.hpp>

namespace perftally::capi {

Result<Options> to_options(const perftally_options* options);

/// Fills `out` if it is not null, and returns the error's code.
int report(const Error& error, perftally_error* out);

/// The strings in `out` point into the count or the metric, which must outlive them.
int describe(const Count& count, perftally_count* out);
int describe(const Metric& metric, perftally_metric* out);

/// Copies at most `out->size` bytes of `whole`: the caller's structure may be older and shorter.
template <class Structure>
int fill(Structure* out, Structure whole) {
  if (out == nullptr || out->size <= sizeof out->size) return PERFTALLY_INVALID_ARGUMENT;
  whole.size = out->size;
  if (out->size >= sizeof whole) {
    *out = whole;
  } else {
    std::memcpy(out, &whole, out->size);
  }
  return PERFTALLY_OK;
}

}  // namespace perftally::capi
