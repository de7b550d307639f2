// Pauses the translator's counting, so that the library's own work is in no count.
#pragma once

#include "translator/abi/request.hpp"

#define PERFTALLY_QUOTE(...) #__VA_ARGS__
#define PERFTALLY_QUOTE_EXPANDED(...) PERFTALLY_QUOTE(__VA_ARGS__)

namespace perftally::soft {

/// How many SoftRegionCounters keep this thread translated. 0 in a process that `stat` launched.
extern __thread int thread_holds __attribute__((tls_model("initial-exec")));

/// Call it while ending a region. Returns whether anything other than that region may be counting
/// the thread. If not, a pause would only cost time.
inline bool others_may_count() { return thread_holds != 1; }

/// While a Pause exists, the calling thread is not counted. On a native thread it costs one nop. It
/// is all inline, because whatever runs before the pause request is still counted.
class Pause {
 public:
  [[gnu::always_inline]] explicit Pause(bool wanted = true) {
    request_.kind = translator::ClientRequest::nothing;
    request_.served = 0;
    request_.was_paused = wanted ? 0 : 1;
    if (wanted) send(translator::ClientRequest::pause);
  }
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
  [[gnu::always_inline]] ~Pause() {
    if (request_.was_paused == 0) send(translator::ClientRequest::resume);
  }

  /// False on a native thread.
  [[nodiscard]] bool took_effect() const { return request_.served != 0; }

 private:
  [[gnu::always_inline]] void send(translator::ClientRequest::Pausing pausing) {
    request_.pausing = pausing;
#ifdef __x86_64__
    asm volatile(PERFTALLY_QUOTE_EXPANDED(PERFTALLY_REQUEST_NOP) : : "D"(&request_) : "memory");
#endif
  }

  translator::ClientRequest request_;
};

}  // namespace perftally::soft
