// Notices every selected cgroup that is made, even one that is removed again at once.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "os/cgroups.hpp"
#include "os/worker.hpp"

namespace perftally::os {

/// inotify watches single directories, so a thread adds a watch for each new one.
class CgroupBirths {
 public:
  explicit CgroupBirths(CgroupSelection selection);

  struct News {
    std::vector<Cgroup> made;      ///< The id is 0 if it was gone before we looked.
    std::optional<Error> failure;  ///< Why others may have been missed.
  };
  /// Since the last call.
  News take();

 private:
  void read_events();
  void watch_tree(const std::string& top, bool is_new);

  CgroupSelection selection_;
  Descriptor inotify_;
  std::mutex mutex_;
  std::map<int, std::string> watched_;  ///< The cgroups, by watch descriptor.
  std::map<std::string, std::uint64_t> made_;
  std::optional<Error> failure_;
  Worker worker_;
};

}  // namespace perftally::os
