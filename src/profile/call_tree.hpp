// Merges the call stacks of samples into a tree, for flame graphs and folded stacks.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "profile/accumulators.hpp"
#include "profile/symbols/symbolizer.hpp"

namespace perftally::profile {

/// The function's name or, for unknown code, the name of its module in brackets.
std::string frame_name(const Function& function);

struct CallTree {
  struct Label {
    std::string name;
    const Function* function = nullptr;  ///< Null for a command, the root of each stack.
    bool inlined = false;
  };

  struct Node {
    std::uint32_t label = 0;
    std::uint32_t depth = 0;  ///< 0 for a command.
    SampleTotals self;
  };

  std::vector<Label> labels;
  /// In preorder, with siblings sorted by name. The tree is flat because stacks can be too deep for
  /// recursion.
  std::vector<Node> nodes;
};

class CallTreeBuilder {
 public:
  /// `stack` starts at the sample's own site. `command` must come from Symbolizer::thread_name. A
  /// `truncated` stack is put under a frame "[truncated]", which stands for its missing callers.
  void add(std::span<const StackEntry> stack, bool truncated, const std::string& command,
           std::uint64_t weight);
  CallTree finish() &&;

 private:
  static constexpr std::uint32_t none = UINT32_MAX;

  struct Node {
    std::uint32_t parent = none;
    std::uint32_t label = 0;
    std::uint32_t latest_child = none;  ///< Checked first, to save a hash lookup.
    SampleTotals self;
  };

  std::uint32_t label_of(const std::string& command);
  std::uint32_t label_of(const Frame& frame);
  std::uint32_t child(std::uint32_t parent, std::uint32_t label);

  std::vector<CallTree::Label> labels_;
  std::unordered_map<const std::string*, std::uint32_t> command_labels_;
  /// Keyed by module, name and inlining, so that functions with the same name share a label.
  std::map<std::tuple<std::uint32_t, std::string_view, bool>, std::uint32_t> frame_labels_;
  SiteCache site_labels_;
  PairIndex children_;
  std::vector<Node> nodes_;
};

}  // namespace perftally::profile
