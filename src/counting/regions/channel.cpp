#include "counting/regions/channel.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <tuple>

#include "engines/soft/region/counter.hpp"
#include "os/files/offered_file.hpp"
#include "os/process_info.hpp"

namespace perftally::counting {
namespace {

constexpr const char* file_name = "perftally-regions";
/// The tool keeps the table at this descriptor, because the cost of a search would vary with the
/// tool's open files. 40 is usually free: shells use descriptors from 10 up and from 63 down. From
/// 64 on, the kernel would have to grow its descriptor table.
constexpr int usual_descriptor = 40;

/// The tool may have been stopped, and the program must not hang on it.
constexpr int answer_timeout_ms = 10'000;

/// Opens the tool's abstract Unix socket, which needs no file and so works across users and root
/// directories. `attach` is bind or connect.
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

/// The result is not open if `tool` offers no table, or does not answer in time.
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

os::Descriptor table_file_of(pid_t tool) {
  auto file = os::open_memory_file_of(tool, file_name, usual_descriptor);
  return file ? std::move(file) : ask_for_table(tool);
}

std::optional<RegionTable> adopt_table_file(const os::Descriptor& file) {
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0 || status.st_size < 4096) return std::nullopt;
  auto memory = TableMemory::of_file(file.get(), static_cast<std::size_t>(status.st_size));
  if (memory) return RegionTable::adopt(std::move(*memory));

  // The tool must still learn that our regions are missing from its table.
  const std::uint32_t lost = 1;
  std::ignore = pwrite(file.get(), &lost, sizeof lost, offsetof(region_format::Header, lost_calls));
  return std::nullopt;
}

/// The file is sparse: it takes memory only as the table fills.
Result<OfferedTable> create_table_file(const char* name, const RegionRequest& request) {
  const std::size_t size = std::min(RegionTable::capacity, os::file_size_limit());
  if (size < 4096) return system_error(EFBIG, "cannot share memory for named regions");
  auto file = os::create_memory_file(name, size);
  PERFTALLY_TRY(file);
  auto memory = TableMemory::of_file(file->get(), size);
  PERFTALLY_TRY(memory);
  auto table = RegionTable::create(std::move(*memory), request);
  PERFTALLY_TRY(table);
  return OfferedTable{std::move(*file), std::move(*table)};
}

void announce_private_table() {
  const os::Descriptor file{memfd_create(private_table_name, MFD_CLOEXEC)};
  void* page = mmap(nullptr, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, file.get(), 0);
  if (page != MAP_FAILED) munmap(page, 1);
}

bool is_our_descendant(pid_t process) {
  const os::FileTree files;
  while (const auto status = os::thread_status(files, process)) {
    process = status->parent;
    if (process == getpid()) return true;
  }
  return false;
}

}  // namespace

void OfferedTable::serve() const {
  const int fd = file.get();
  // The loop is bounded, so that unrelated processes cannot keep the tool from its other work.
  for (int answered = 0; answered < 64; ++answered) {
    const os::Descriptor asker{accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)};
    if (!asker) return;
    if (!is_our_descendant(peer_of(asker))) continue;
    DescriptorMessage message;
    cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
    *rights = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
    sendmsg(asker.get(), &message.header, MSG_DONTWAIT | MSG_NOSIGNAL);
  }
}

Result<OfferedTable> offer_region_table(const RegionRequest& request) {
  auto offered = create_table_file(file_name, request);
  PERFTALLY_TRY(offered);
  if (os::Descriptor moved{fcntl(offered->file.get(), F_DUPFD_CLOEXEC, usual_descriptor)})
    offered->file = std::move(moved);
  if (auto socket = open_table_socket(getpid(), bind); listen(socket.get(), SOMAXCONN) == 0)
    offered->listener = std::move(socket);
  prctl(PR_SET_NAME, os::offering_name);  // In case the executable was renamed.
  return offered;
}

Result<RegionTable> private_region_table() {
  announce_private_table();
  if (os::file_size_limit() >= RegionTable::capacity) {
    if (auto own = create_table_file(private_table_name, {})) return std::move(own->table);
  }
  auto memory = TableMemory::anonymous();
  PERFTALLY_TRY(memory);
  return RegionTable::create(std::move(*memory), {});
}

std::optional<RegionTable> find_offered_table() {
  os::Descriptor file = os::open_from_ancestor(table_file_of);
  if (!file) file = soft::region_table_from_translator();
  return adopt_table_file(file);
}

}  // namespace perftally::counting
