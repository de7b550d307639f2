// Finds the cgroups that --for-each-cgroup selects, in the hierarchy that perf_event uses.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "os/files/file_tree.hpp"

namespace perftally::os {

struct Cgroup {
  /// The path below the root, such as "system.slice/cron.service", or "/". May hold any bytes.
  std::string name;
  /// The kernel's cgroup id. A cgroup that is removed and created again gets a new id.
  std::uint64_t id = 0;
};

/// The name of the cgroup whose directory is `entry` inside the cgroup `parent`.
std::string child_of(std::string_view parent, std::string_view entry);

class CgroupSelection {
 public:
  /// `list` has names and regular expressions, separated by commas, as for perf. It need not match
  /// anything yet. An item is a pattern if it has one of {}[]()|*+?^$ and no cgroup has that name.
  /// Patterns are not anchored, and may be basic or extended. An empty item is the root.
  static Result<CgroupSelection> parse(std::string_view list, const FileTree& files);

  /// The selected cgroups that exist now, each once, in the list's order and then by name.
  [[nodiscard]] std::vector<Cgroup> find() const;
  /// The items of the list that match nothing now.
  [[nodiscard]] std::vector<std::string> unmatched() const;
  /// Whether the cgroup still exists with the same id. Unlike find(), needs no free descriptor.
  [[nodiscard]] bool exists(const Cgroup& cgroup) const;

  [[nodiscard]] bool selects(std::string_view name) const;
  /// False if the list has only names, and all of them exist.
  [[nodiscard]] bool may_select_more() const;
  /// False if it is certain that nothing nested in that cgroup is selected.
  [[nodiscard]] bool may_select_below(std::string_view name) const;

  // These work for any cgroup of the hierarchy, selected or not.
  [[nodiscard]] std::string directory_of(std::string_view name) const;
  [[nodiscard]] std::optional<std::uint64_t> id_of(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> children_of(std::string_view name) const;

  /// False where perf_event is a controller of cgroup version 1.
  [[nodiscard]] bool is_unified() const;

 private:
  struct State;
  explicit CgroupSelection(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace perftally::os
