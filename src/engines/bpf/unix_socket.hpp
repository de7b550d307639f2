// Unix sockets that can pass descriptors. Their names are abstract, so they leave no file behind.
#pragma once

#include <sys/socket.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "os/descriptor.hpp"

namespace perftally::bpf {

struct SocketMessage {
  std::string bytes;
  std::vector<os::Descriptor> descriptors;
};

/// Non-blocking. Every descriptor is close-on-exec.
class UnixSocket {
 public:
  /// Fails with Errc::resources if the name is in use.
  static Result<UnixSocket> listen(const std::string& name);
  static std::optional<UnixSocket> connect(const std::string& name);

  [[nodiscard]] int fd() const { return socket_.get(); }
  [[nodiscard]] std::optional<UnixSocket> accept() const;
  [[nodiscard]] std::optional<ucred> peer() const;

  [[nodiscard]] bool send(std::string bytes, std::span<const int> descriptors = {}) const;
  /// Empty if the peer has gone, or if no complete message arrived in time.
  [[nodiscard]] std::optional<SocketMessage> receive(int timeout_ms) const;

 private:
  explicit UnixSocket(os::Descriptor socket) : socket_(std::move(socket)) {}

  os::Descriptor socket_;
};

}  // namespace perftally::bpf
