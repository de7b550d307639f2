// Keeps the library's own work out of all that the translator counts.
#pragma once

#include "translator/request.hpp"

#define PERFTALLY_QUOTE(...) #__VA_ARGS__
#define PERFTALLY_QUOTE_EXPANDED(...) PERFTALLY_QUOTE(__VA_ARGS__)

namespace perftally::soft {

/// Pauses the calling thread's counting while it lives. On a native thread it costs one nop.
/// It is all inline, since whatever runs before the request is still counted.
class Pause {
 public:
  [[gnu::always_inline]] Pause() {
    request_.kind = translator::Request::nothing;
    request_.was_paused = 0;  // A native thread may be translated, and paused, before we end.
    request_.served = 0;
    send(translator::Request::pause);
  }
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
  [[gnu::always_inline]] ~Pause() {
    if (request_.was_paused == 0) send(translator::Request::resume);
  }

  /// False on a native thread.
  [[nodiscard]] bool took_effect() const { return request_.served != 0; }

 private:
  [[gnu::always_inline]] void send(translator::Request::Pausing pausing) {
    request_.pausing = pausing;
#ifdef __x86_64__
    asm volatile(PERFTALLY_QUOTE_EXPANDED(PERFTALLY_REQUEST_NOP) : : "D"(&request_) : "memory");
#endif
  }

  translator::Request request_;
};

}  // namespace perftally::soft
