// A single-threaded, read-only HTTP server in which a slow client cannot delay the others.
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
  std::chrono::milliseconds silence{30'000};  ///< A client that is idle this long is dropped.
  std::size_t connections = 256;
  std::size_t unsent_bytes = std::size_t{32} << 20;  ///< Summed over all clients.
};

struct HttpSite {
  std::vector<HttpResource> pages;
  HttpLimits limits;
  /// Called with the client's socket before each answer. An error refuses the request with a 403.
  std::function<Result<void>(int connection)> admit;

  std::chrono::milliseconds tick{1000};
  std::function<void()> on_tick;

  /// `should_stop` is called whenever this descriptor is readable.
  int alarm = -1;
  std::function<bool()> should_stop;
};

/// Answers GET and HEAD requests on a listening socket until `site.should_stop` returns true. The
/// caller must block or ignore SIGPIPE.
Result<void> serve_http(const os::Descriptor& socket, const HttpSite& site);

}  // namespace perftally::tool
