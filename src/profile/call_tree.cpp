#include "profile/call_tree.hpp"

#include <algorithm>
#include <numeric>

namespace perftally::profile {
namespace {

/// Each label's rank when the labels are sorted by name.
std::vector<std::uint32_t> ranks_of(const std::vector<CallTree::Label>& labels) {
  std::vector<std::uint32_t> order(labels.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](std::uint32_t a, std::uint32_t b) {
    return std::tie(labels[a].name, a) < std::tie(labels[b].name, b);
  });
  std::vector<std::uint32_t> ranks(labels.size());
  for (std::uint32_t rank = 0; rank < order.size(); ++rank) ranks[order[rank]] = rank;
  return ranks;
}

const Function& missing_callers() {
  static const Module module{.id = UINT32_MAX, .name = "[truncated]"};
  static const Function function{
      .id = UINT32_MAX, .name = "[truncated]", .module = &module, .known = false};
  return function;
}

}  // namespace

std::string frame_name(const Function& function) {
  if (function.known) return function.name;
  const std::string& module = function.module->name;
  return module.starts_with('[') ? module : '[' + module + ']';
}

std::uint32_t CallTreeBuilder::label_of(const std::string& command) {
  const auto [entry, fresh] =
      command_labels_.try_emplace(&command, static_cast<std::uint32_t>(labels_.size()));
  if (fresh) labels_.push_back({command});
  return entry->second;
}

std::uint32_t CallTreeBuilder::label_of(const Frame& frame) {
  const auto [entry, fresh] =
      frame_labels_.try_emplace({frame.function->module->id, frame.function->name, frame.inlined},
                                static_cast<std::uint32_t>(labels_.size()));
  if (fresh) labels_.push_back({frame_name(*frame.function), frame.function, frame.inlined});
  return entry->second;
}

std::uint32_t CallTreeBuilder::child(std::uint32_t parent, std::uint32_t label) {
  const std::uint32_t latest = parent == none ? none : nodes_[parent].latest_child;
  if (latest != none && nodes_[latest].label == label) return latest;
  const std::uint32_t node = children_(parent, label);
  if (node == nodes_.size()) nodes_.push_back({parent, label});
  if (parent != none) nodes_[parent].latest_child = node;
  return node;
}

void CallTreeBuilder::add(std::span<const StackEntry> stack, bool truncated,
                          const std::string& command, std::uint64_t weight) {
  std::uint32_t node = child(none, label_of(command));
  if (truncated) node = child(node, label_of(Frame{&missing_callers()}));
  for (std::size_t call = stack.size(); call-- > 0;) {
    const CodeSite& site = *stack[call].site;
    const auto labels = site_labels_.ids(site, [&](std::vector<std::uint32_t>& ids) {
      for (std::size_t frame = site.frames.size(); frame-- > 0;)
        ids.push_back(label_of(site.frames[frame]));
    });
    for (const std::uint32_t label : labels) node = child(node, label);
  }
  nodes_[node].self.add(weight);
}

CallTree CallTreeBuilder::finish() && {
  children_ = {};
  const auto count = static_cast<std::uint32_t>(nodes_.size());
  // A parent is created before its children, so one backward pass finds every subtree's size.
  std::vector<std::uint32_t> sizes(count, 1);
  for (std::uint32_t node = count; node-- > 0;) {
    if (nodes_[node].parent != none) sizes[nodes_[node].parent] += sizes[node];
  }

  // Sort by parent and then by name. Commands come first, and a parent precedes its children.
  const std::vector<std::uint32_t> ranks = ranks_of(labels_);
  std::vector<std::uint32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::uint32_t node) {
    return std::pair{nodes_[node].parent + 1, ranks[nodes_[node].label]};
  });

  CallTree tree{std::move(labels_), std::vector<CallTree::Node>(count)};
  std::vector<std::uint32_t> positions(count);
  std::uint32_t parent = none;
  CallTree::Node placed;
  std::uint32_t next = 0;
  for (const std::uint32_t node : order) {
    if (nodes_[node].parent != parent) {
      parent = nodes_[node].parent;
      next = positions[parent] + 1;
      placed.depth = tree.nodes[positions[parent]].depth + 1;
    }
    placed.label = nodes_[node].label;
    placed.self = nodes_[node].self;
    tree.nodes[next] = placed;
    positions[node] = next;
    next += sizes[node];
  }
  return tree;
}

}  // namespace perftally::profile
