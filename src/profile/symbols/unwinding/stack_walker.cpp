// PEBS and IBS capture a sample's IP when the event happens, but the kernel reads the stack later,
// at the interrupt. The program may have called or returned in between ("skid"). So the walker
// first builds the interrupt's stack, and then finds where in it the sample's IP belongs.

#include "profile/symbols/unwinding/stack_walker.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/text.hpp"
#include "perfdata/registers.hpp"

namespace perftally::profile {
namespace {

/// The most frames that a record's 64 KiB of stack can hold. Only bad CFI leads to more.
constexpr std::size_t max_unwound_frames = 8192;
/// How many calls a program may make between a precise sample and its interrupt.
constexpr std::size_t max_skid_frames = 16;
/// How many functions a program may return from during the skid, before making other calls.
constexpr std::size_t max_replaced_frames = 4;
/// The DWARF register number of the return address, which is also that of rip.
constexpr unsigned x86_return_address = 16;

bool is_precise(const perfdata::Sample& sample) {
  return sample.precise_event || sample.exact_ip();
}

bool is_mark(std::uint64_t entry) { return entry >= PERF_CONTEXT_MAX; }

}  // namespace

StackWalker::Chains StackWalker::chains_of(const perfdata::Sample& sample) {
  Chains chains;
  std::uint64_t context =
      sample.mode() == PERF_RECORD_MISC_KERNEL ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
  for (auto next = sample.call_chain.begin(); next != sample.call_chain.end();) {
    if (is_mark(*next)) {
      context = *next++;
      continue;
    }
    const auto end = std::find_if(next, sample.call_chain.end(), is_mark);
    if (context == PERF_CONTEXT_KERNEL) chains.kernel = {next, end};
    if (context == PERF_CONTEXT_USER) chains.user = {next, end};
    next = end;
  }
  return chains;
}

bool StackWalker::has_call_stack_of_branches(const perfdata::Sample& sample) const {
  return sample.event < recording_.events.size() &&
         (recording_.events[sample.event].attributes.branch_sample_type &
          PERF_SAMPLE_BRANCH_CALL_STACK) != 0;
}

const Architecture* StackWalker::architecture_of(const perfdata::Registers& registers) const {
  return registers.abi == PERF_SAMPLE_REGS_ABI_64 ? Architecture::named(recording_.arch) : nullptr;
}

std::span<const StackEntry> StackWalker::walk(const perfdata::Sample& sample,
                                              const AddressSpace& space, CachedSite& leaf) {
  const Chains chains = chains_of(sample);
  truncation_ = reaches_frame_limit(sample, chains) ? Truncation::frame_limit : Truncation::none;
  build_stack(sample, space, leaf, chains);
  ++walks_[static_cast<std::size_t>(truncation_)];
  return stack_;
}

/// The kernel does not mark a cut chain, so any chain of exactly the limit's depth counts as cut.
bool StackWalker::reaches_frame_limit(const perfdata::Sample& sample, const Chains& chains) const {
  const std::size_t recorded = sample.event < recording_.events.size()
                                   ? recording_.events[sample.event].attributes.sample_max_stack
                                   : 0;
  const std::size_t limit = recorded != 0 ? recorded : PERF_MAX_STACK_DEPTH;
  return chains.kernel.size() + chains.user.size() == limit;
}

std::optional<Error> StackWalker::truncation_warning() const {
  struct Cause {
    const char* where;
    const char* fix;
  };
  // Indexed by Truncation, starting after `none`.
  constexpr Cause causes[] = {
      {"at the kernel's limit on frames", "raise kernel.perf_event_max_stack, and record again"},
      {"at the end of the copy of the stack",
       "record with a larger copy, up to --call-graph dwarf,65528"},
      {"where the CPU's branch records end", "record with --call-graph fp or dwarf"},
      {"where they changed between a precise sample and its interrupt",
       "record without precise samples: no :p, and --no-precise"},
      {"at code that cannot be unwound",
       "provide missing files with --symfs, or record with --call-graph fp"}};
  const auto cuts = std::span{walks_}.subspan(1);
  const std::uint64_t cut = std::reduce(cuts.begin(), cuts.end());
  const std::uint64_t all = walks_.front() + cut;
  if (!deserves_warning(cut, all)) return {};
  const Cause& commonest = causes[std::ranges::max_element(cuts) - cuts.begin()];
  return Error{Errc::resources,
               fmt::format("{} of {} call stacks are cut {}, so their outer callers are missing "
                           "from stacks and totals",
                           group_digits(cut), group_digits(all), commonest.where),
               commonest.fix};
}

void StackWalker::build_stack(const perfdata::Sample& sample, const AddressSpace& space,
                              CachedSite& leaf, const Chains& chains) {
  const StackEntry sampled{&leaf, sample.ip};
  std::optional<std::uint64_t> user_ip;
  if (!chains.user.empty()) {
    user_ip = chains.user[0];
  } else if (!sample.user_stack.empty()) {
    user_ip = sample.user_at_interrupt.at(perfdata::ip_register(recording_.arch));
  }

  stack_.clear();
  if (leaf.image->kernel()) {
    add_kernel_frames(chains.kernel);
    // A tracepoint's chain also starts at a different address, but that is not skid.
    if (stack_.empty() || !is_precise(sample)) {
      stack_.resize(std::max<std::size_t>(stack_.size(), 1));
      stack_.front() = sampled;
    } else {
      if (stack_.size() > 1) edges_.learn(stack_[1], *stack_[0].site);
      splice_in_leaf(sampled, space);
    }
    if (user_ip) stack_.push_back({&sites_.in_process(space, *user_ip), *user_ip});
    add_user_callers(sample, space, chains.user);
    return;
  }

  const bool skidded = user_ip && *user_ip != sample.ip;
  stack_.push_back(skidded ? StackEntry{&sites_.in_process(space, *user_ip), *user_ip} : sampled);
  add_user_callers(sample, space, chains.user);
  if (is_precise(sample)) {
    if (chains.user.empty()) {
      if (edges_.reads_code()) drop_impossible_callers(space);
    } else if (stack_.size() > 1) {
      edges_.learn(stack_[1], *stack_[0].site);
    }
  }
  splice_in_leaf(sampled, space);
}

/// Looks up `address - 1`, since a return address can belong to the next line or function.
void StackWalker::add_return_to(std::uint64_t address, const AddressSpace& space) {
  stack_.push_back({&sites_.in_process(space, address - 1), address, true});
}

void StackWalker::add_kernel_frames(std::span<const std::uint64_t> chain) {
  for (const std::uint64_t address : chain) {
    const bool is_return = !stack_.empty();
    if (is_return && address == 0) continue;
    CachedSite& site = kernel_.holds(address) ? sites_.in_kernel(address - (is_return ? 1 : 0))
                                              : sites_.unmapped();
    stack_.push_back({&site, address, is_return});
  }
}

void StackWalker::add_user_callers(const perfdata::Sample& sample, const AddressSpace& space,
                                   std::span<const std::uint64_t> chain) {
  const Architecture* architecture = architecture_of(sample.user_at_interrupt);
  if (has_call_stack_of_branches(sample)) {
    add_branch_callers(sample, space);
    if (lbr_lacks_callers(sample, space)) truncation_ = Truncation::end_of_lbr;
  } else if (chain.size() <= 1 && !sample.user_stack.empty() && architecture != nullptr) {
    unwind(sample, space, *architecture);
  } else if (!chain.empty()) {
    add_frame_pointer_callers(sample, space, chain);
  }
}

/// The LBR drops the outer calls when it overflows, and does not get them back as the inner calls
/// return. So a stack is complete only if its outermost frame is the thread's first function.
bool StackWalker::lbr_lacks_callers(const perfdata::Sample& sample, const AddressSpace& space) {
  const StackEntry& last = stack_.back();
  if (last.site->function->module->kernel) return false;
  const FrameRule* rule = sites_.in_process(space, last.address).frame_rule();
  if (rule != nullptr && !rule->by_frame_pointer) return !rule->outermost;
  // Without CFI, assume an overflow if the stack is as deep as a typical LBR.
  return sample.branches.size() == 16 || sample.branches.size() >= 32;
}

void StackWalker::add_branch_callers(const perfdata::Sample& sample, const AddressSpace& space) {
  if (sample.branches.empty()) return;
  // The latest call says which function the CPU was in when the records were read.
  const std::uint64_t entered = sample.branches.front().to;
  if (is_precise(sample) && entered != 0 && !stack_.front().site->function->module->kernel) {
    const StackEntry entry{&sites_.in_process(space, entered), entered};
    if (!edges_.may_continue_in(*stack_.back().site, entry, space)) stack_.back() = entry;
  }
  for (const perfdata::Branch& call : sample.branches) {
    if (call.from != 0) stack_.push_back({&sites_.in_process(space, call.from), call.from});
  }
}

/// The kernel's walk skips the caller of a function that has no frame: a leaf function, or any
/// function in its prologue or epilogue.
void StackWalker::add_frame_pointer_callers(const perfdata::Sample& sample,
                                            const AddressSpace& space,
                                            std::span<const std::uint64_t> chain) {
  const std::uint64_t next = chain.size() > 1 ? chain[1] : 0;
  add_link_register(sample, space, next);
  add_frameless_callers(sample, space, next);
  if (next != 0) {
    // Without a stack copy, the call before the next return address can reveal the skipped caller.
    const CodeSite& callee = *stack_.back().site;
    const auto entry = edges_.target_of({&sites_.in_process(space, next - 1), next, true}, space);
    if (entry && entry->site->function != callee.function) {
      if (const auto call = edges_.call_of(callee, *entry, space)) stack_.push_back(*call);
    }
  }
  for (const std::uint64_t address : chain.subspan(1)) {
    if (address != 0) add_return_to(address, space);
  }
}

void StackWalker::add_link_register(const perfdata::Sample& sample, const AddressSpace& space,
                                    std::uint64_t next_in_chain) {
  const Architecture* architecture = architecture_of(sample.user_at_interrupt);
  if (architecture == nullptr || !architecture->link_register) return;
  const auto link =
      sample.user_at_interrupt.at(architecture->kernel_numbers[*architecture->link_register]);
  const std::uint64_t address = link.value_or(0) & architecture->address_mask;
  if (address == 0 || address == next_in_chain) return;
  const FrameRule* rule = sites_.in_process(space, stack_.back().address).frame_rule();
  if (rule != nullptr && rule->returns_by_register()) add_return_to(address, space);
}

/// Unwinds the few words of stack that `record -g` copies on x86-64. This stops at the first
/// function that has a frame, because its rule needs rbp, which the sample lacks.
void StackWalker::add_frameless_callers(const perfdata::Sample& sample, const AddressSpace& space,
                                        std::uint64_t next_in_chain) {
  if (sample.user_stack.empty()) return;
  const Architecture* architecture = Architecture::named(recording_.arch);
  if (architecture == nullptr || architecture->link_register) return;
  // The sample has no registers. Any stack pointer will do, since the rules are relative to it.
  const StackCopy stack{std::uint64_t{1} << 62, sample.user_stack};
  FrameState state{.pc = stack_.back().address};
  state.set(architecture->stack_pointer, stack.start);
  state.set(x86_return_address, state.pc);  // The PLT's rule reads this register.

  for (std::size_t room = stack.bytes.size(); room >= 8; room -= 8) {
    if (!step_out(*architecture, stack, state, space)) return;
    const StackEntry& caller = stack_.back();
    // Go's rules never use rbp, so they can reach a caller that the chain already has.
    if (caller.address == next_in_chain || !edges_.may_be_return_address(caller)) {
      return stack_.pop_back();
    }
  }
}

void StackWalker::unwind(const perfdata::Sample& sample, const AddressSpace& space,
                         const Architecture& architecture) {
  const perfdata::Registers& registers = sample.user_at_interrupt;
  FrameState state{.pc = stack_.back().address};
  for (unsigned number = 0; number < architecture.kernel_numbers.size(); ++number)
    state.set(number, registers.at(architecture.kernel_numbers[number]));
  const auto top = state.at(architecture.stack_pointer);
  if (!top) return;
  const StackCopy stack{*top, sample.user_stack};
  while (stack_.size() < max_unwound_frames && step_out(architecture, stack, state, space)) {
  }
  // A chain of frame pointers has no marked end, and some runtimes end a stack with address 0.
  const StackEntry& last = stack_.back();
  const FrameRule* rule =
      sites_.in_process(space, last.address - (last.is_return ? 1 : 0)).frame_rule();
  if (stack.was_too_short) {
    truncation_ = Truncation::end_of_copy;
  } else if (rule == nullptr) {
    truncation_ = Truncation::lost;
  } else if (!rule->outermost && !rule->by_frame_pointer && (state.pc != 0 || is_precise(sample))) {
    truncation_ = is_precise(sample) ? Truncation::skid : Truncation::lost;
  }
}

/// Appends the caller of the outermost frame so far, and changes `state` to that caller's.
bool StackWalker::step_out(const Architecture& architecture, const StackCopy& stack,
                           FrameState& state, const AddressSpace& space) {
  const FrameRule* rule =
      sites_.in_process(space, state.pc - (stack_.back().is_return ? 1 : 0)).frame_rule();
  if (rule == nullptr || !rule->step(architecture, stack, state)) return false;
  CachedSite* site = &sites_.in_process(space, state.pc - 1);
  // A signal handler was not called, and the code that the signal interrupted made no call.
  const FrameRule* next = site->frame_rule();
  const bool called = !rule->signal_frame && (next == nullptr || !next->signal_frame);
  if (!called) site = &sites_.in_process(space, state.pc);
  if (!sites_.is_mapped(*site)) return false;
  stack_.push_back({site, state.pc, called});
  return true;
}

/// A precise sample lacks the interrupt's IP, so its registers and its stack copy may not match.
/// Cuts the stack at the first return address whose call cannot lead to the next inner frame. The
/// innermost ones may come from later calls, so they must be known to lead there.
void StackWalker::drop_impossible_callers(const AddressSpace& space) {
  bool may_be_replaced = true;
  for (std::size_t depth = 1; depth < stack_.size(); ++depth) {
    const StackEntry& caller = stack_[depth];
    const CodeSite& callee = *stack_[depth - 1].site;
    if (!edges_.may_be_return_address(caller)) return cut_for_skid(depth);
    // main() does not return during a skid.
    if (depth > max_replaced_frames || (depth > 1 && callee.function->name == "main"))
      may_be_replaced = false;
    const auto entry = edges_.target_of(caller, space);
    const bool is_possible = !entry || edges_.may_continue_in(callee, *entry, space);
    if (is_possible && edges_.is_known_call(caller, callee, space)) continue;
    if (is_possible && !may_be_replaced) {
      edges_.learn(caller, callee);
    } else if (entry && depth == 1) {
      stack_.front() = *entry;  // The innermost frame really belonged to the called function.
    } else {
      return cut_for_skid(depth);
    }
  }
}

void StackWalker::cut_for_skid(std::size_t frames) {
  stack_.resize(frames);
  truncation_ = Truncation::skid;
}

/// Turns the interrupt's stack into the sample's stack. If no known call connects that stack with
/// `leaf`, only `leaf` is kept.
void StackWalker::splice_in_leaf(const StackEntry& leaf, const AddressSpace& space) {
  const auto replace_up_to = [&](std::size_t depth, std::initializer_list<StackEntry> calls) {
    stack_.erase(stack_.begin(), stack_.begin() + static_cast<std::ptrdiff_t>(depth + 1));
    stack_.insert(stack_.begin(), calls);
  };
  if (stack_.front().site->function == leaf.site->function) {
    stack_.front() = leaf;
    return;
  }
  const std::size_t reach = std::min(stack_.size(), max_skid_frames);
  for (std::size_t depth = 0; depth < reach; ++depth) {
    if (stack_[depth].site->function == leaf.site->function) return replace_up_to(depth, {leaf});
    if (const auto call = edges_.call_of(*leaf.site, stack_[depth], space))
      return replace_up_to(depth, {leaf, *call});
  }
  for (std::size_t depth = 0; depth < reach; ++depth) {
    const auto middle = edges_.function_between(*leaf.site, stack_[depth], space);
    const auto inner = middle ? edges_.call_of(*leaf.site, *middle, space) : std::nullopt;
    const auto outer = inner ? edges_.call_of(*middle->site, stack_[depth], space) : std::nullopt;
    if (outer) return replace_up_to(depth, {leaf, *inner, *outer});
  }
  stack_.front() = leaf;
  cut_for_skid(1);
}

}  // namespace perftally::profile
