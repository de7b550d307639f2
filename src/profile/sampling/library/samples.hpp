// What the library's Samples hold.
#pragma once

#include <perftally/sampler.hpp>

#include "counting/library_call.hpp"
#include "perfdata/writing/writer_header.hpp"
#include "profile/sampling/census.hpp"

namespace perftally {

/// Keeps a call from being a cancellation point and from changing errno. Its work is still counted,
/// since it may run the program's own code.
struct SamplerCall : counting::LibraryCall {
  SamplerCall() : LibraryCall(false) {}
};

struct Samples::Contents {
  std::shared_ptr<const perfdata::Description> description;
  std::string stream;  ///< perf.data in pipe mode.
  std::size_t preamble_size = 0;
  sampling::Census census;
};

}  // namespace perftally
