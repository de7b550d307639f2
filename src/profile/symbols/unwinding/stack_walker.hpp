// Reconstructs a sample's call stack from its call chain, its copy of the stack, or its LBR.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "profile/symbols/site_table.hpp"
#include "profile/symbols/unwinding/call_edges.hpp"
#include "profile/symbols/unwinding/frame_rules.hpp"

namespace perftally::profile {

class StackWalker {
 public:
  StackWalker(const perfdata::Recording& recording, SiteTable& sites, const KernelSpace& kernel)
      : recording_(recording), sites_(sites), kernel_(kernel), edges_(recording, sites) {}

  /// `leaf` and `space` are the sample's site and address space. Each call reuses the result.
  std::span<const StackEntry> walk(const perfdata::Sample& sample, const AddressSpace& space,
                                   CachedSite& leaf);

  /// Whether the last walk's stack had outer callers that could not be recovered.
  [[nodiscard]] bool was_truncated() const { return truncation_ != Truncation::none; }
  /// A warning that says how many stacks were truncated. Empty if only a few were.
  [[nodiscard]] std::optional<Error> truncation_warning() const;

 private:
  enum class Truncation : std::uint8_t { none, frame_limit, end_of_copy, end_of_lbr, skid, lost };

  /// The kernel and user parts of a call chain. Each starts with the interrupted address.
  struct Chains {
    std::span<const std::uint64_t> kernel;
    std::span<const std::uint64_t> user;
  };

  static Chains chains_of(const perfdata::Sample& sample);
  [[nodiscard]] bool reaches_frame_limit(const perfdata::Sample& sample,
                                         const Chains& chains) const;
  void build_stack(const perfdata::Sample& sample, const AddressSpace& space, CachedSite& leaf,
                   const Chains& chains);
  [[nodiscard]] bool has_call_stack_of_branches(const perfdata::Sample& sample) const;
  [[nodiscard]] const Architecture* architecture_of(const perfdata::Registers& registers) const;
  void add_return_to(std::uint64_t address, const AddressSpace& space);
  void add_kernel_frames(std::span<const std::uint64_t> chain);
  void add_user_callers(const perfdata::Sample& sample, const AddressSpace& space,
                        std::span<const std::uint64_t> chain);
  bool lbr_lacks_callers(const perfdata::Sample& sample, const AddressSpace& space);
  void add_branch_callers(const perfdata::Sample& sample, const AddressSpace& space);
  void add_frame_pointer_callers(const perfdata::Sample& sample, const AddressSpace& space,
                                 std::span<const std::uint64_t> chain);
  void add_link_register(const perfdata::Sample& sample, const AddressSpace& space,
                         std::uint64_t next_in_chain);
  void add_frameless_callers(const perfdata::Sample& sample, const AddressSpace& space,
                             std::uint64_t next_in_chain);
  void unwind(const perfdata::Sample& sample, const AddressSpace& space,
              const Architecture& architecture);
  bool step_out(const Architecture& architecture, const StackCopy& stack, FrameState& state,
                const AddressSpace& space);
  void drop_impossible_callers(const AddressSpace& space);
  void cut_for_skid(std::size_t frames);
  void splice_in_leaf(const StackEntry& leaf, const AddressSpace& space);

  const perfdata::Recording& recording_;
  SiteTable& sites_;
  const KernelSpace& kernel_;
  CallEdges edges_;
  std::vector<StackEntry> stack_;  ///< The stack being built, innermost first.
  Truncation truncation_ = Truncation::none;
  std::array<std::uint64_t, 6> walks_{};  ///< The number of walks with each kind of Truncation.
};

}  // namespace perftally::profile
