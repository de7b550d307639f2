#include "engines/bpf/exchange.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "engines/bpf/rights.hpp"

// A request is a key. The answer is a mark, then '+' or '-' for each member of the group, if there
// is one, and a descriptor for each '+'.

namespace perftally::bpf {
namespace {

using namespace std::chrono_literals;

constexpr int seats = 64;
constexpr std::size_t most_clients = 16;
constexpr int full_patience_ms = 1000;
constexpr int least_patience_ms = 20;
constexpr auto lock_patience = 3s;
constexpr char answer_mark = '=';

/// The 1 is the version of the protocol.
template <class Place>
std::string name_of(const Place& place) {
  return fmt::format("perftally/1/{}/{}", geteuid(), place);
}

/// Anyone may take an abstract name or connect to one. Whoever holds a counter can watch the whole
/// CPU and can stop the counter, so it must be our own user, and one who could open it anyway.
bool is_trusted(const LocalSocket& socket) {
  const auto peer = socket.peer();
  if (!peer || peer->uid != geteuid()) return false;
  // Since it connected, it may have run a setuid program and left the socket to a child.
  const Rights rights = Rights::of(std::to_string(peer->pid), {});
  return rights.perfmon && rights.user == peer->uid;
}

GroupDescriptors group_in(Message answer) {
  if (std::ranges::count(answer.bytes, '+') != std::ssize(answer.descriptors)) return {};
  GroupDescriptors group;
  auto next = answer.descriptors.begin();
  for (const char member : answer.bytes.substr(1)) {
    group.push_back(member == '+' ? std::move(*next++) : os::Descriptor{});
  }
  return group;
}

}  // namespace

GroupDescriptors Exchange::copy_of(const std::string& key) {
  const std::scoped_lock guard{mutex_};
  const auto found = stock_.find(key);
  if (found == stock_.end()) return {};
  GroupDescriptors copy;
  for (const os::Descriptor& member : found->second) {
    copy.emplace_back(member ? fcntl(member.get(), F_DUPFD_CLOEXEC, 0) : -1);
    if (member && !copy.back()) return {};
  }
  return copy;
}

void Exchange::offer(const std::string& key, GroupDescriptors group) {
  const std::scoped_lock guard{mutex_};
  stock_[key] = std::move(group);
}

void Exchange::withdraw(const std::string& prefix) {
  const std::scoped_lock guard{mutex_};
  std::erase_if(stock_, [&](const auto& group) { return group.first.starts_with(prefix); });
}

GroupDescriptors Exchange::borrow(const std::string& key,
                                  const std::function<bool(const GroupDescriptors&)>& usable) {
  if (!in_turn_) begin_turn();
  for (auto peer = peers_.begin(); peer != peers_.end();) {
    const auto deadline =
        std::chrono::steady_clock::now() + std::chrono::milliseconds{patience_ms_};
    auto answer = peer->send(key) ? peer->receive(patience_ms_) : std::nullopt;
    if (answer) {
      GroupDescriptors group = group_in(std::move(*answer));
      if (!group.empty() && usable(group)) return group;
      ++peer;
      continue;
    }
    if (std::chrono::steady_clock::now() >= deadline) {
      note_unshared(fmt::format("process {} does not answer", peer->peer().value_or(ucred{}).pid));
      patience_ms_ = std::max(patience_ms_ / 2, least_patience_ms);
    }
    peer = peers_.erase(peer);
  }
  return {};
}

void Exchange::begin_turn() {
  in_turn_ = true;
  patience_ms_ = full_patience_ms;
  wait_for_lock();
  for (int seat = 0; seat < seats; ++seat) {
    auto peer = seat == seat_ ? std::nullopt : LocalSocket::connect(name_of(seat));
    if (peer && is_trusted(*peer)) peers_.push_back(std::move(*peer));
  }
  if (!listener_) take_seat();
}

void Exchange::end_turn() {
  in_turn_ = false;
  peers_.clear();
  lock_.reset();
}

/// The lock is a name, so it ends with its holder.
void Exchange::wait_for_lock() {
  const auto deadline = std::chrono::steady_clock::now() + lock_patience;
  while (std::chrono::steady_clock::now() < deadline) {
    auto lock = LocalSocket::listen(name_of("lock"));
    if (lock) lock_ = std::move(*lock);
    if (lock || lock.error().code != Errc::resources) return;
    std::this_thread::sleep_for(2ms);
  }
  note_unshared(fmt::format("another process keeps the socket @{}", name_of("lock")));
}

void Exchange::take_seat() {
  for (int seat = 0; seat < seats; ++seat) {
    auto listener = LocalSocket::listen(name_of(seat));
    if (!listener && listener.error().code == Errc::resources) continue;
    if (!listener) return note_unshared(listener.error().cause);
    listener_ = std::move(*listener);
    if (const auto started = worker_.start([this] { serve(); }); !started) {
      listener_.reset();
      return note_unshared(started.error().cause);
    }
    seat_ = seat;
    return;
  }
}

void Exchange::serve() {
  std::vector<LocalSocket> clients;
  while (true) {
    std::vector<pollfd> watched;
    watched.reserve(clients.size() + 2);
    for (const LocalSocket& client : clients) watched.push_back({client.fd(), POLLIN, 0});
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
      std::this_thread::sleep_for(5ms);  // Strangers, or a want of descriptors, must not spin us.
    }
  }
}

bool Exchange::answer(const LocalSocket& client) {
  const auto request = client.receive(0);
  if (!request) return false;
  const std::scoped_lock guard{mutex_};
  std::string members{answer_mark};
  std::vector<int> descriptors;
  if (const auto found = stock_.find(request->bytes); found != stock_.end()) {
    for (const os::Descriptor& member : found->second) {
      members += member ? '+' : '-';
      if (member) descriptors.push_back(member.get());
    }
  }
  return client.send(members, descriptors);
}

void Exchange::note_unshared(const std::string& why) {
  std::string text = "counters may not be shared with other perftally processes: " + why;
  if (told_.insert(text).second) notes_.push_back(std::move(text));
}

}  // namespace perftally::bpf
