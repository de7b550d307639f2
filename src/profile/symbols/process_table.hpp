// The threads and address spaces of a recording, as they are at one moment of it.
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
  /// Two spaces with one version name each address alike. Version 0 has none.
  std::uint64_t version = 0;
  RangeMap<CodeMapping> mappings;
  std::shared_ptr<JitProcess> lineage;  ///< Null only if there are no regions.
};

class ProcessTable {
 public:
  void map(std::int32_t pid, std::uint64_t start, std::uint64_t end, const CodeMapping& region);
  void unmap(std::int32_t pid, std::uint64_t start, std::uint64_t end);
  void add_jitdump(std::int32_t pid, std::string_view path);
  void rename(const perfdata::ThreadName& name);
  void fork(const perfdata::TaskRecord& task);
  void exit(const perfdata::TaskRecord& task);

  /// Valid until the next change.
  [[nodiscard]] const AddressSpace& space(std::int32_t pid) const;
  const std::string& thread_name(std::int32_t tid);
  /// Null if no record has given one.
  [[nodiscard]] const std::string* known_name(std::int32_t tid) const;

  /// The kernel samples a thread for a while after its exit record, so this many are remembered.
  static constexpr std::size_t exits_remembered = 4096;

 private:
  struct Process {
    AddressSpace space;
    std::size_t threads = 0;
  };
  struct Thread {
    std::int32_t pid = -1;
    const std::string* name = nullptr;
    std::uint64_t exit_number = 0;  ///< 0 while it runs.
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
