// Tracks the threads and address spaces of a recording, as its records are replayed in time order.
#pragma once

#include <deque>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "perfdata/listener.hpp"
#include "profile/symbols/range_map.hpp"
#include "profile/symbols/user_images.hpp"

namespace perftally::profile {

struct AddressSpace {
  /// A cache key: spaces with equal versions resolve every address alike. An empty space has 0.
  std::uint64_t version = 0;
  RangeMap<CodeMapping> mappings;
  std::shared_ptr<JitProcess> jit;  ///< Null only if there are no mappings.
};

class ProcessTable {
 public:
  void map(std::int32_t pid, std::uint64_t start, std::uint64_t end, const CodeMapping& mapping);
  void unmap(std::int32_t pid, std::uint64_t start, std::uint64_t end);
  void add_jitdump(std::int32_t pid, std::string_view path);
  void rename(const perfdata::ThreadName& name);
  void fork(const perfdata::TaskRecord& task);
  void exit(const perfdata::TaskRecord& task);

  /// The reference is valid until the table is next changed.
  [[nodiscard]] const AddressSpace& space(std::int32_t pid) const;
  const std::string& thread_name(std::int32_t tid);
  /// The thread's name, or null if no record has named it.
  [[nodiscard]] const std::string* known_name(std::int32_t tid) const;

  /// Samples can follow a thread's exit record, so this many ended threads are remembered.
  static constexpr std::size_t exits_remembered = 4096;

 private:
  struct Process {
    AddressSpace space;
    std::size_t threads = 0;
  };
  struct Thread {
    std::int32_t pid = -1;
    const std::string* name = nullptr;
    std::uint64_t exit_number = 0;  ///< 0 while the thread is running.
  };

  Thread& running_thread(std::int32_t pid, std::int32_t tid);
  void leave_process(const Thread& thread);
  AddressSpace& space_to_change(std::int32_t pid);

  std::unordered_map<std::int32_t, Process> processes_;
  std::unordered_map<std::int32_t, Thread> threads_;
  std::deque<std::pair<std::int32_t, std::uint64_t>> exited_;  ///< Tids, with exit numbers.
  std::unordered_set<std::string> names_;
  std::uint64_t exits_ = 0;
  std::uint64_t versions_ = 0;
  AddressSpace empty_;
};

}  // namespace perftally::profile
