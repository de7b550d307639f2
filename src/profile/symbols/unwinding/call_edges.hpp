// Works out which functions call which, from their machine code and from stacks seen earlier. The
// stack walker uses this to fill gaps in a stack, and to reject frames that cannot be callers.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "profile/symbols/site_table.hpp"

namespace perftally::profile {

/// Only x86-64 code is scanned. On other architectures, all edges come from learn().
class CallEdges {
 public:
  CallEdges(const perfdata::Recording& recording, SiteTable& sites)
      : recording_(recording), sites_(sites) {}

  [[nodiscard]] bool reads_code() const;

  /// Remembers a call from a stack that is known to be right.
  void learn(const StackEntry& caller, const CodeSite& callee);

  /// Finds a call from `frame`'s function to `callee`'s function, and returns its return address.
  std::optional<StackEntry> call_of(const CodeSite& callee, const StackEntry& frame,
                                    const AddressSpace& space);
  /// Returns the start of the only function that `frame`'s function calls and that calls `callee`.
  std::optional<StackEntry> function_between(const CodeSite& callee, const StackEntry& frame,
                                             const AddressSpace& space);

  /// If `caller`'s return address follows a direct call, returns the start of the called function.
  std::optional<StackEntry> target_of(const StackEntry& caller, const AddressSpace& space);
  /// False if the code shows that no call instruction ends at `caller`'s address.
  bool may_be_return_address(const StackEntry& caller);
  /// False if the code shows that control cannot pass from `entry` to `callee` without a call.
  bool may_continue_in(const CodeSite& callee, const StackEntry& entry, const AddressSpace& space);
  /// Whether the call before `caller`'s address is known to reach `callee`, perhaps by a jump.
  bool is_known_call(const StackEntry& caller, const CodeSite& callee, const AddressSpace& space);

 private:
  /// The instruction before a return address.
  struct CallInstruction {
    enum Kind : std::uint8_t { unread, none, direct, other };

    Kind kind = unread;
    std::int32_t displacement = 0;
  };

  /// The direct calls in one function, as positions in its image.
  struct Body {
    std::unordered_map<std::uint64_t, std::uint64_t> return_by_target;
    std::vector<std::uint64_t> jump_targets;  ///< Those outside the function.
    bool may_jump_out = true;
  };

  [[nodiscard]] std::string_view code(Image& image, std::uint64_t start, std::uint64_t size) const;
  CallInstruction instruction_of(const StackEntry& caller);
  const Body& body_of(const CodeSite& site);

  const perfdata::Recording& recording_;
  SiteTable& sites_;
  std::vector<CallInstruction> instructions_;       ///< Indexed by site id.
  std::unordered_map<std::uint32_t, Body> bodies_;  ///< By function id.
  // These two caches are keyed by a pair of function ids: the caller and the callee.
  std::unordered_map<std::uint64_t, const CodeSite*> learned_;
  std::unordered_map<std::uint64_t, std::optional<std::uint64_t>> between_;
};

}  // namespace perftally::profile
