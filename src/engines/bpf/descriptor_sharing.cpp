#include "engines/bpf/descriptor_sharing.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "engines/bpf/rights.hpp"

// The protocol: a request is a key. The answer is '=' and then, if we have that group, '+' or '-'
// for each member. The answer carries a descriptor for each '+'.

namespace perftally::bpf {
namespace {

using namespace std::chrono_literals;

constexpr int socket_slots = 64;
constexpr std::size_t most_clients = 16;
constexpr int longest_timeout_ms = 1000;
constexpr int shortest_timeout_ms = 20;
constexpr auto lock_timeout = 3s;
constexpr char answer_mark = '=';

/// The 1 is the version of the protocol.
template <class Suffix>
std::string name_of(const Suffix& suffix) {
  return fmt::format("perftally/1/{}/{}", geteuid(), suffix);
}

/// Anyone can bind or connect to an abstract socket name. A counter's holder can observe the whole
/// CPU and stop the counter, so the peer must be our own user, with CAP_PERFMON.
bool is_trusted(const UnixSocket& socket) {
  const auto peer = socket.peer();
  if (!peer || peer->uid != geteuid()) return false;
  // Check the user again: since connecting, the peer may have run a setuid program.
  const Rights rights = Rights::of(std::to_string(peer->pid), {});
  return rights.perfmon && rights.user == peer->uid;
}

GroupDescriptors group_in(SocketMessage answer) {
  if (std::ranges::count(answer.bytes, '+') != std::ssize(answer.descriptors)) return {};
  GroupDescriptors group;
  auto next = answer.descriptors.begin();
  for (const char member : answer.bytes.substr(1)) {
    group.push_back(member == '+' ? std::move(*next++) : os::Descriptor{});
  }
  return group;
}

}  // namespace

GroupDescriptors DescriptorSharing::copy_of(const std::string& key) {
  const std::scoped_lock guard{mutex_};
  const auto found = offered_.find(key);
  if (found == offered_.end()) return {};
  GroupDescriptors copy;
  for (const os::Descriptor& member : found->second) {
    copy.emplace_back(member ? fcntl(member.get(), F_DUPFD_CLOEXEC, 0) : -1);
    if (member && !copy.back()) return {};
  }
  return copy;
}

void DescriptorSharing::offer(const std::string& key, GroupDescriptors group) {
  const std::scoped_lock guard{mutex_};
  offered_[key] = std::move(group);
}

void DescriptorSharing::withdraw(const std::string& prefix) {
  const std::scoped_lock guard{mutex_};
  std::erase_if(offered_, [&](const auto& group) { return group.first.starts_with(prefix); });
}

GroupDescriptors DescriptorSharing::borrow(
    const std::string& key, const std::function<bool(const GroupDescriptors&)>& usable) {
  if (!opening_) begin_opening();
  for (auto peer = peers_.begin(); peer != peers_.end();) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds{timeout_ms_};
    auto answer = peer->send(key) ? peer->receive(timeout_ms_) : std::nullopt;
    if (answer) {
      GroupDescriptors group = group_in(std::move(*answer));
      if (!group.empty() && usable(group)) return group;
      ++peer;
      continue;
    }
    if (std::chrono::steady_clock::now() >= deadline) {
      note_unshared(fmt::format("process {} does not answer", peer->peer().value_or(ucred{}).pid));
      timeout_ms_ = std::max(timeout_ms_ / 2, shortest_timeout_ms);
    }
    peer = peers_.erase(peer);
  }
  return {};
}

void DescriptorSharing::begin_opening() {
  opening_ = true;
  timeout_ms_ = longest_timeout_ms;
  wait_for_lock();
  for (int slot = 0; slot < socket_slots; ++slot) {
    auto peer = slot == slot_ ? std::nullopt : UnixSocket::connect(name_of(slot));
    if (peer && is_trusted(*peer)) peers_.push_back(std::move(*peer));
  }
  if (!listener_) start_listening();
}

void DescriptorSharing::end_opening() {
  opening_ = false;
  peers_.clear();
  lock_.reset();
}

/// The lock is a bound socket name, so the kernel releases it if its holder dies.
void DescriptorSharing::wait_for_lock() {
  const auto deadline = std::chrono::steady_clock::now() + lock_timeout;
  while (std::chrono::steady_clock::now() < deadline) {
    auto lock = UnixSocket::listen(name_of("lock"));
    if (lock) lock_ = std::move(*lock);
    if (lock || lock.error().code != Errc::resources) return;
    std::this_thread::sleep_for(2ms);
  }
  note_unshared(fmt::format("another process keeps the socket @{}", name_of("lock")));
}

void DescriptorSharing::start_listening() {
  for (int slot = 0; slot < socket_slots; ++slot) {
    auto listener = UnixSocket::listen(name_of(slot));
    if (!listener && listener.error().code == Errc::resources) continue;
    if (!listener) return note_unshared(listener.error().cause);
    listener_ = std::move(*listener);
    if (const auto started = worker_.start([this] { serve(); }); !started) {
      listener_.reset();
      return note_unshared(started.error().cause);
    }
    slot_ = slot;
    return;
  }
}

void DescriptorSharing::serve() {
  std::vector<UnixSocket> clients;
  while (true) {
    std::vector<pollfd> watched;
    watched.reserve(clients.size() + 2);
    for (const UnixSocket& client : clients) watched.push_back({client.fd(), POLLIN, 0});
    watched.push_back({listener_->fd(), POLLIN, 0});
    if (!worker_.wait(watched)) return;

    for (std::ptrdiff_t index = std::ssize(clients); index-- > 0;) {
      const auto client = clients.begin() + index;
      if (watched.begin()[index].revents != 0 && !answer(*client)) clients.erase(client);
    }
    if (watched.back().revents == 0) continue;
    auto client = listener_->accept();
    if (client && is_trusted(*client)) {
      if (clients.size() == most_clients) clients.erase(clients.begin());
      clients.push_back(std::move(*client));
    } else {
      // Do not spin on untrusted clients, or when out of descriptors.
      std::this_thread::sleep_for(5ms);
    }
  }
}

bool DescriptorSharing::answer(const UnixSocket& client) {
  const auto request = client.receive(0);
  if (!request) return false;
  const std::scoped_lock guard{mutex_};
  std::string members{answer_mark};
  std::vector<int> descriptors;
  if (const auto found = offered_.find(request->bytes); found != offered_.end()) {
    for (const os::Descriptor& member : found->second) {
      members += member ? '+' : '-';
      if (member) descriptors.push_back(member.get());
    }
  }
  return client.send(members, descriptors);
}

void DescriptorSharing::note_unshared(const std::string& why) {
  notes_.insert("counters may not be shared with other perftally processes: " + why);
}

}  // namespace perftally::bpf
