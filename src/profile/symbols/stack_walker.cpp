#include "profile/symbols/stack_walker.hpp"

#include <algorithm>

#include "perfdata/registers.hpp"

namespace perftally::profile {
namespace {

constexpr std::size_t most_unwound_frames = 1024;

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
  return !sample.branches.empty() && sample.event < recording_.events.size() &&
         (recording_.events[sample.event].attributes.branch_sample_type &
          PERF_SAMPLE_BRANCH_CALL_STACK) != 0;
}

const Architecture* StackWalker::architecture_of(const perfdata::Registers& registers) const {
  return registers.abi == PERF_SAMPLE_REGS_ABI_64 ? Architecture::named(recording_.arch) : nullptr;
}

std::span<const Symbolizer::Call> StackWalker::walk(const perfdata::Sample& sample,
                                                    const AddressSpace& space, Place& leaf) {
  calls_.assign(1, {&leaf, sample.ip});
  const Chains chains = chains_of(sample);
  // The sample's own address stands for the chain's first, which is later if the event is precise.
  if (leaf.image->kernel()) {
    for (std::size_t index = 1; index < chains.kernel.size(); ++index) {
      const std::uint64_t address = chains.kernel[index];
      Place& call = kernel_.holds(address) ? sites_.in_kernel(address - 1) : sites_.nowhere();
      if (address != 0) calls_.push_back({&call, address, true});
    }
    std::optional<std::uint64_t> entered_from;
    if (!chains.user.empty()) {
      entered_from = chains.user[0];
    } else if (!sample.user_stack.empty()) {
      entered_from = sample.user_at_interrupt.at(perfdata::ip_register(recording_.arch));
    }
    if (entered_from) calls_.push_back({&sites_.in_process(space, *entered_from), *entered_from});
  }
  add_user_callers(sample, space, chains.user);
  return calls_;
}

/// A return address may be the first of another line, or even of another function.
void StackWalker::add_return_to(std::uint64_t address, const AddressSpace& space) {
  calls_.push_back({&sites_.in_process(space, address - 1), address, true});
}

void StackWalker::add_user_callers(const perfdata::Sample& sample, const AddressSpace& space,
                                   std::span<const std::uint64_t> chain) {
  if (has_call_stack_of_branches(sample)) {
    for (const perfdata::Branch& call : sample.branches) {
      if (call.from != 0) calls_.push_back({&sites_.in_process(space, call.from), call.from});
    }
  } else if (chain.size() <= 1 && !sample.user_stack.empty()) {
    if (const Architecture* architecture = architecture_of(sample.user_at_interrupt))
      unwind(sample, space, *architecture);
  } else if (!chain.empty()) {
    add_caller_of_leaf(sample, space, chain);
    for (const std::uint64_t address : chain.subspan(1)) {
      if (address != 0) add_return_to(address, space);
    }
  }
}

/// On arm64 a leaf function makes no frame, so the chain lacks its caller.
void StackWalker::add_caller_of_leaf(const perfdata::Sample& sample, const AddressSpace& space,
                                     std::span<const std::uint64_t> chain) {
  const Architecture* architecture = architecture_of(sample.user_at_interrupt);
  if (architecture == nullptr || !architecture->link_register) return;
  const auto link =
      sample.user_at_interrupt.at(architecture->kernel_numbers[*architecture->link_register]);
  const std::uint64_t address = link.value_or(0) & architecture->address_mask;
  if (address == 0 || (chain.size() > 1 && chain[1] == address)) return;
  const FrameRule* rule = sites_.in_process(space, chain[0]).frame_rule();
  if (rule != nullptr && rule->returns_by_register()) add_return_to(address, space);
}

void StackWalker::unwind(const perfdata::Sample& sample, const AddressSpace& space,
                         const Architecture& architecture) {
  const perfdata::Registers& registers = sample.user_at_interrupt;
  FrameState state{.pc = registers.at(architecture.kernel_pc).value_or(sample.ip)};
  for (unsigned number = 0; number < architecture.kernel_numbers.size(); ++number)
    state.set(number, registers.at(architecture.kernel_numbers[number]));
  const auto top = state.at(architecture.stack_pointer);
  if (!top) return;
  const StackCopy stack{*top, sample.user_stack};

  Place* place = &sites_.in_process(space, state.pc);
  for (std::size_t depth = 0; depth < most_unwound_frames; ++depth) {
    const FrameRule* rule = place->frame_rule();
    if (rule == nullptr || !rule->step(architecture, stack, state)) return;
    place = &sites_.in_process(space, state.pc - 1);
    // No call led to a signal's handler, nor from the code that the signal interrupted.
    const FrameRule* next = place->frame_rule();
    const bool called = !rule->signal_frame && (next == nullptr || !next->signal_frame);
    if (!called) place = &sites_.in_process(space, state.pc);
    if (!sites_.is_mapped(*place)) return;
    calls_.push_back({place, state.pc, called});
  }
}

}  // namespace perftally::profile
