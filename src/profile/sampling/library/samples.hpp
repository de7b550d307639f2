// The internals that the public classes Sampler and Samples share.
#pragma once

#include <pthread.h>

#include <cerrno>
#include <perftally/sampler.hpp>

#include "perfdata/writing/writer_header.hpp"
#include "profile/sampling/record_counts.hpp"

namespace perftally {

/// Keeps a call into this library from being a cancellation point, and from changing errno.
class SamplerCall {
 public:
  SamplerCall() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_); }
  SamplerCall(const SamplerCall&) = delete;
  SamplerCall& operator=(const SamplerCall&) = delete;
  /// An asynchronous cancellation that arrived during the call unwinds from here.
  ~SamplerCall() noexcept(false) {
    errno = errno_;
    pthread_setcancelstate(cancel_state_, nullptr);
  }

 private:
  int errno_ = errno;
  int cancel_state_ = 0;
};

struct Samples::Contents {
  std::shared_ptr<const perfdata::FileDescription> description;
  std::string stream;  ///< perf.data in pipe mode.
  std::size_t preamble_size = 0;
  sampling::RecordCounts counts;
};

}  // namespace perftally
