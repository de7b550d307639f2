// A read-only HTTP server on one thread, in which no client can make another wait.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "os/descriptor.hpp"

namespace perftally::tool {

struct HttpResource {
  const char* path = nullptr;
  const char* content_type = nullptr;
  std::function<std::string()> body;  ///< Not called for HEAD.
};

struct HttpLimits {
  std::chrono::milliseconds silence{30'000};  ///< After so long without progress, a client goes.
  std::size_t connections = 256;
  std::size_t unsent_bytes = std::size_t{32} << 20;  ///< Of all answers that wait to be read.
};

struct Site {
  std::vector<HttpResource> pages;
  HttpLimits limits;
  /// Is given the client's socket before each answer. An error is sent in the answer's place.
  std::function<Result<void>(int connection)> admit;

  std::chrono::milliseconds tick{1000};
  std::function<void()> on_tick;

  /// `should_stop` is asked whenever this descriptor is readable.
  int alarm = -1;
  std::function<bool()> should_stop;
};

/// Answers GET and HEAD on a listening socket until it should stop. SIGPIPE must not be fatal.
Result<void> serve_http(const os::Descriptor& socket, const Site& site);

}  // namespace perftally::tool
