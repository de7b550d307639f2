#include "counting/regions/socket.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstring>

namespace perftally::counting {
namespace {

/// The tool may have been stopped, and the program must not hang on it.
constexpr int answer_timeout_ms = 10'000;

/// `attach` is bind or connect.
os::Descriptor open_table_socket(pid_t tool, int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format("perftally-regions/{}", tool).copy(&address.sun_path[1], sizeof address.sun_path - 1);
  os::Descriptor socket{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  if (attach(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) return {};
  return socket;
}

pid_t peer_of(const os::Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer.pid;
}

/// A socket message of one byte, with room for one descriptor.
struct DescriptorMessage {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

}  // namespace

os::Descriptor listen_for_requests() {
  os::Descriptor socket = open_table_socket(getpid(), bind);
  if (listen(socket.get(), SOMAXCONN) != 0) return {};
  return socket;
}

void answer_requests(int listener, int file, bool (*may_have)(pid_t)) {
  // The loop is bounded, so that unrelated processes cannot keep the tool from its other work.
  for (int answered = 0; answered < 64; ++answered) {
    const os::Descriptor asker{accept4(listener, nullptr, nullptr, SOCK_CLOEXEC)};
    if (!asker) return;
    if (!may_have(peer_of(asker))) continue;
    DescriptorMessage message;
    cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
    *rights = {CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &file, sizeof file);
    sendmsg(asker.get(), &message.header, MSG_DONTWAIT | MSG_NOSIGNAL);
  }
}

os::Descriptor ask_for_table(pid_t tool) {
  const os::Descriptor socket = open_table_socket(tool, connect);
  if (!socket || peer_of(socket) != tool) return {};  // Anyone may take an abstract name.
  pollfd answer{.fd = socket.get(), .events = POLLIN};
  TEMP_FAILURE_RETRY(poll(&answer, 1, answer_timeout_ms));

  DescriptorMessage message;
  if (recvmsg(socket.get(), &message.header, MSG_CMSG_CLOEXEC) != 1) return {};
  const cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) return {};
  int file = -1;
  std::memcpy(&file, CMSG_DATA(rights), sizeof file);
  return os::Descriptor{file};
}

}  // namespace perftally::counting
