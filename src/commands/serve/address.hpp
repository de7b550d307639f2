// Parses the address of --listen, and opens the listening socket.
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
  /// A warning for the user, if other machines could reach this address.
  [[nodiscard]] std::optional<std::string> warning() const;
};

struct Listener {
  os::Descriptor socket;  ///< Listening, and non-blocking.
  Address address;        ///< Has the actual port, even if port 0 was asked for.
};

Result<Listener> listen_on(const Address& address);

}  // namespace perftally::tool
