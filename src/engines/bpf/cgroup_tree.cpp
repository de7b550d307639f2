#include "engines/bpf/cgroup_tree.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "base/text.hpp"

namespace perftally::bpf {
namespace {

constexpr std::string_view root_name = "/";
constexpr std::uint64_t top_id = 1;  // The real root. A cgroup namespace's root has another id.

os::Descriptor open_directory(int parent, const char* name) {
  const int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  return os::Descriptor{fd >= 0 ? fd : -errno};
}

}  // namespace

CgroupTree::CgroupTree(os::CgroupSelection selection) : selection_(std::move(selection)) { scan(); }

/// Ignores a cgroup whose parent is unknown, since it is outside the mounted part of the hierarchy.
void CgroupTree::add(std::uint64_t id, std::uint64_t parent, std::string_view leaf_name) {
  const auto above = nodes_.find(parent);
  if (nodes_.contains(id) || (parent != 0 && above == nodes_.end())) return;
  Node node{.parent = parent, .name = std::string{leaf_name}};
  if (parent != 0 && above->second.parent != 0) node.name.insert(0, above->second.name + '/');
  node.selected = selection_.selects(node.name);
  if (node.selected) {
    ++selected_[node.name].living;
    order_.clear();
  }
  nodes_.emplace(id, std::move(node));
}

void CgroupTree::scan() {
  const std::string root = selection_.directory_of(root_name);
  struct stat status {};
  if (stat(root.c_str(), &status) != 0) return;
  add(status.st_ino, 0, root_name);
  std::set<std::uint64_t> seen;
  scan_below(status.st_ino, open_directory(AT_FDCWD, root.c_str()), seen);
  for (const auto& [id, node] : nodes_) {
    if (seen.contains(id)) continue;
    const auto hides = [&, &name = node.name](std::uint64_t other) {
      const Node& above = nodes_.at(other);
      return above.parent == 0 || name.starts_with(above.name + '/');
    };
    if (std::ranges::none_of(unreadable_, hides)) endings_.push_back({TALLY_CGROUP_RELEASED, id});
  }
}

void CgroupTree::scan_below(std::uint64_t id, os::Descriptor directory,
                            std::set<std::uint64_t>& seen) {
  if (directory.get() == -ENOENT) return;
  seen.insert(id);
  const std::unique_ptr<DIR, int (*)(DIR*)> stream{directory ? fdopendir(directory.get()) : nullptr,
                                                   closedir};
  if (!stream) {
    if (!unreadable_.insert(id).second) return;
    const std::string action = "cannot see into cgroup " + printable(nodes_.at(id).name);
    notes_.insert(system_error(directory ? errno : -directory.get(), action).message());
    return;
  }
  directory.release();
  unreadable_.erase(id);
  while (const dirent* entry = readdir(stream.get())) {
    const std::string_view leaf_name = entry->d_name;
    if (entry->d_type != DT_DIR || leaf_name == "." || leaf_name == "..") continue;
    add(entry->d_ino, id, leaf_name);
    scan_below(entry->d_ino, open_directory(dirfd(stream.get()), entry->d_name), seen);
  }
}

void CgroupTree::take_notice(const tally_notice& notice, std::string_view name) {
  if (notice.kind == TALLY_CGROUP_MADE) {
    // A name that fills the notice may have been truncated.
    if (name.size() + 1 >= TALLY_NAME_SIZE) scan();
    add(notice.cgroup, notice.parent, name);
  } else if (notice.kind != TALLY_COLLECT_NOW) {
    endings_.push_back(notice);
  }
}

void CgroupTree::notices_were_lost() {
  scan();
  doubtful_rounds_ = 2;
}

void CgroupTree::begin_round() { due_ = std::exchange(endings_, {}); }

void CgroupTree::charge(std::uint64_t cgroup, int cpu, std::span<const Usage> usages) {
  if (nodes_.contains(cgroup)) return charge_ancestors(cgroup, cpu, usages);
  const std::vector<Usage> dropped(usages.size(), {.fault = Fault::dropped});
  // An unknown cgroup is at least below the real root, and may be below any unreadable cgroup.
  charge_ancestors(top_id, cpu, usages);
  for (const std::uint64_t id : unreadable_) charge_ancestors(id, cpu, dropped, top_id);
  if (doubtful_rounds_ == 0) return;
  for (auto& [name, row] : selected_) {
    if (name != root_name || !nodes_.contains(top_id)) row.usage.add(cpu, dropped);
  }
}

void CgroupTree::charge_ancestors(std::uint64_t id, int cpu, std::span<const Usage> usages,
                                  std::uint64_t below) {
  for (auto node = nodes_.find(id); node != nodes_.end() && node->first != below;
       node = nodes_.find(node->second.parent)) {
    const auto row = node->second.selected ? selected_.find(node->second.name) : selected_.end();
    if (row != selected_.end()) row->second.usage.add(cpu, usages);
  }
}

void CgroupTree::end_round() {
  doubtful_rounds_ = std::max(doubtful_rounds_ - 1, 0);
  for (const tally_notice& notice : std::exchange(due_, {})) {
    const auto found = nodes_.find(notice.cgroup);
    if (found == nodes_.end()) continue;
    Node& node = found->second;
    if (!std::exchange(node.removed, true) && node.selected) --selected_.at(node.name).living;
    unreadable_.erase(notice.cgroup);
    if (notice.kind == TALLY_CGROUP_RELEASED) nodes_.erase(found);
  }
}

void CgroupTree::put_in_order() {
  std::set<std::string> placed;
  for (os::Cgroup& cgroup : selection_.find()) {
    if (!selected_.contains(cgroup.name)) continue;
    placed.insert(cgroup.name);
    order_.push_back(std::move(cgroup.name));
  }
  for (const auto& [name, row] : selected_) {
    if (!placed.contains(name)) order_.push_back(name);
  }
}

std::vector<SubjectUsage> CgroupTree::take_usage() {
  if (order_.empty() && !selected_.empty()) put_in_order();
  std::vector<SubjectUsage> subjects;
  subjects.reserve(order_.size());
  for (const std::string& name : order_) {
    Selected& row = selected_.at(name);
    subjects.push_back({name, std::exchange(row.usage, {}), row.living == 0});
    if (row.living == 0) selected_.erase(name);
  }
  std::erase_if(order_, [&](const std::string& name) { return !selected_.contains(name); });
  return subjects;
}

}  // namespace perftally::bpf
