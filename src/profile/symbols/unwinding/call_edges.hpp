// Which functions call which, from their machine code and from stacks seen earlier. The stack
// walker uses it to fill a gap in a stack, and to reject a frame that cannot be the caller.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "profile/symbols/site_table.hpp"

namespace perftally::profile {

/// Only x86-64 code is read. Elsewhere, all that it knows comes from learn().
class CallEdges {
 public:
  CallEdges(const perfdata::Recording& recording, SiteTable& sites)
      : recording_(recording), sites_(sites) {}

  /// Remembers an edge of a stack that is known to be right.
  void learn(const StackEntry& caller, const CodeSite& callee);

  /// A call of `callee`'s function, from the function that `frame` is in.
  std::optional<StackEntry> call_of(const CodeSite& callee, const StackEntry& frame,
                                    const AddressSpace& space);
  /// The one function that `frame`'s calls and that calls `callee`'s, if there is exactly one.
  std::optional<StackEntry> function_between(const CodeSite& callee, const StackEntry& frame,
                                             const AddressSpace& space);

  /// The start of the function that was called, if `caller` returns to behind a direct call.
  std::optional<StackEntry> target_of(const StackEntry& caller, const AddressSpace& space);
  /// False if the code shows that no call ends at `caller`'s address.
  bool may_be_return_address(const StackEntry& caller);
  /// False if the code shows that a call of `entry` cannot be in `callee` without another call.
  bool may_continue_in(const CodeSite& callee, const StackEntry& entry, const AddressSpace& space);

 private:
  /// What comes before a return address.
  struct CallInstruction {
    enum Kind : std::uint8_t { unread, none, direct, other };

    Kind kind = unread;
    std::int32_t displacement = 0;
  };

  /// The direct calls of a function. Positions are those of its image.
  struct Body {
    std::unordered_map<std::uint64_t, std::uint64_t> return_by_target;
    bool may_jump_out = true;
  };

  [[nodiscard]] std::string_view code(Image& image, std::uint64_t start, std::uint64_t size) const;
  CallInstruction instruction_of(const StackEntry& caller);
  const Body& body_of(const CodeSite& site);

  const perfdata::Recording& recording_;
  SiteTable& sites_;
  std::vector<CallInstruction> instructions_;       ///< By site.
  std::unordered_map<std::uint32_t, Body> bodies_;  ///< By function.
  // These two are by pairs of functions.
  std::unordered_map<std::uint64_t, const CodeSite*> learned_;
  std::unordered_map<std::uint64_t, std::optional<std::uint64_t>> between_;
};

}  // namespace perftally::profile
