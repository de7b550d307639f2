// The stacks of samples, merged from their outermost frames inwards.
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

/// For unknown code, its module's in brackets.
std::string frame_name(const Function& function);

struct CallTree {
  struct Label {
    std::string name;
    const Function* function = nullptr;  ///< Null for a command, which each stack starts with.
    bool inlined = false;
  };

  struct Node {
    std::uint32_t label = 0;
    std::uint32_t depth = 0;  ///< 0 for a command.
    SampleTotals self;
  };

  std::vector<Label> labels;
  /// Each is followed by its callees, in the order of their names. Stacks can be too deep to
  /// recurse on.
  std::vector<Node> nodes;
};

class CallTreeBuilder {
 public:
  /// `stack` has the sample's own site first. Equal commands have one address.
  /// A `truncated` one goes under the frame "[truncated]", which stands for its missing callers.
  void add(std::span<const StackEntry> stack, bool truncated, const std::string& command,
           std::uint64_t weight);
  CallTree finish() &&;

 private:
  static constexpr std::uint32_t none = UINT32_MAX;

  struct Node {
    std::uint32_t parent = none;
    std::uint32_t label = 0;
    std::uint32_t latest_child = none;  ///< Mostly the next one too, which spares a look-up.
    SampleTotals self;
  };

  std::uint32_t label_of(const std::string& command);
  std::uint32_t label_of(const Frame& frame);
  std::uint32_t child(std::uint32_t parent, std::uint32_t label);

  std::vector<CallTree::Label> labels_;
  std::unordered_map<const std::string*, std::uint32_t> command_labels_;
  /// By module, name and whether it is inlined: a stack is told by its names.
  std::map<std::tuple<std::uint32_t, std::string_view, bool>, std::uint32_t> frame_labels_;
  SiteCache site_labels_;
  PairIndex children_;
  std::vector<Node> nodes_;
};

}  // namespace perftally::profile
