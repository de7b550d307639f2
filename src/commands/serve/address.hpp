// Where the exporter listens.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "os/descriptor.hpp"

namespace perftally::tool {

struct Address {
  std::string host = "127.0.0.1";  ///< Numeric, and without brackets.
  std::uint16_t port = 9771;       ///< 0 leaves the choice to the kernel.

  /// "HOST:PORT" or "[IPV6]:PORT". "PORT", ":PORT" and "localhost:PORT" are on loopback.
  /// No name is looked up.
  static Result<Address> parse(std::string_view text);

  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool is_loopback() const;
  /// What to tell the user, if other machines could reach it.
  [[nodiscard]] std::optional<std::string> warning() const;
};

struct Listener {
  os::Descriptor socket;  ///< Listening, and non-blocking.
  Address address;        ///< With the port that it got.
};

Result<Listener> listen_on(const Address& address);

}  // namespace perftally::tool
