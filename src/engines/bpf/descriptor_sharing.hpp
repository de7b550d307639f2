// Lets one user's perftally processes pass each other the descriptors of their counters, so that
// they share hardware counters instead of multiplexing them.
//
// There is no daemon. Each process listens on a Unix socket and offers every group that it holds,
// borrowed ones included, so the processes can exit in any order.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "engines/bpf/unix_socket.hpp"
#include "os/worker.hpp"

namespace perftally::bpf {

/// A descriptor for each member of a group. A member that the kernel refused has an empty one.
using GroupDescriptors = std::vector<os::Descriptor>;

class DescriptorSharing {
 public:
  /// Duplicates of the descriptors that this process offers under `key`, if any.
  GroupDescriptors copy_of(const std::string& key);
  void offer(const std::string& key, GroupDescriptors group);
  /// Closes the groups whose keys start with `prefix`.
  void withdraw(const std::string& prefix);

  /// Returns the first `usable` group that another process offers under `key`. The first call takes
  /// a lock that all the processes share, and end_opening() releases it. The lock keeps two
  /// processes from opening the same group at once.
  GroupDescriptors borrow(const std::string& key,
                          const std::function<bool(const GroupDescriptors&)>& usable);
  void end_opening();

  std::set<std::string> take_notes() { return std::exchange(notes_, {}); }

 private:
  void begin_opening();
  void wait_for_lock();
  void start_listening();
  void serve();
  bool answer(const UnixSocket& client);
  void note_unshared(const std::string& why);

  std::mutex mutex_;  ///< Guards `offered_`, which the worker thread reads.
  std::map<std::string, GroupDescriptors> offered_;

  bool opening_ = false;
  int timeout_ms_ = 0;
  std::optional<UnixSocket> lock_;
  std::vector<UnixSocket> peers_;
  std::set<std::string> notes_;

  std::optional<UnixSocket> listener_;
  std::optional<int> slot_;  ///< The number in the name of our own socket.
  os::Worker worker_;
};

}  // namespace perftally::bpf
