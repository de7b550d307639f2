// Notices the creation of each selected cgroup, even if the cgroup is removed again at once.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "os/cgroups.hpp"
#include "os/worker.hpp"

namespace perftally::os {

/// inotify is not recursive, so a background thread adds a watch for each new directory.
class CgroupBirths {
 public:
  explicit CgroupBirths(CgroupSelection selection);

  struct News {
    std::vector<Cgroup> made;      ///< The id is 0 if the cgroup is already gone.
    std::optional<Error> failure;  ///< Set if some new cgroups may have been missed.
  };
  /// What has happened since the last call.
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
