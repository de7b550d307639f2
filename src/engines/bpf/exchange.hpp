// Where one user's perftally processes hand each other the descriptors of their counters.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "engines/bpf/local_socket.hpp"
#include "os/worker.hpp"

namespace perftally::bpf {

/// A descriptor for each member of a group; an empty one for a member that the kernel refused.
using GroupDescriptors = std::vector<os::Descriptor>;

/// Each process offers all that it holds, so it does not matter which of them ends first.
class Exchange {
 public:
  /// Copies of the descriptors that this process offers under `key`, if any.
  GroupDescriptors copy_of(const std::string& key);
  void offer(const std::string& key, GroupDescriptors group);
  /// Closes those whose keys begin so.
  void withdraw(const std::string& prefix);

  /// The first group that another process offers under `key`, and that is `usable`. From the first
  /// call until end_turn() no other process opens counters, so that two do not open the same.
  GroupDescriptors borrow(const std::string& key,
                          const std::function<bool(const GroupDescriptors&)>& usable);
  void end_turn();

  std::vector<std::string> take_notes() { return std::exchange(notes_, {}); }

 private:
  void begin_turn();
  void wait_for_lock();
  void take_seat();
  void serve();
  bool answer(const LocalSocket& client);
  void note_unshared(const std::string& why);

  std::mutex mutex_;  ///< For `stock_`, which the worker reads.
  std::map<std::string, GroupDescriptors> stock_;

  bool in_turn_ = false;
  int patience_ms_ = 0;
  std::optional<LocalSocket> lock_;
  std::vector<LocalSocket> peers_;
  std::set<std::string> told_;
  std::vector<std::string> notes_;

  std::optional<LocalSocket> listener_;
  std::optional<int> seat_;
  os::Worker worker_;
};

}  // namespace perftally::bpf
