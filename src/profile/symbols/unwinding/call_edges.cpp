#include "profile/symbols/unwinding/call_edges.hpp"

#include <algorithm>

#include "profile/symbols/elf/x86_scan.hpp"
#include "profile/symbols/unwinding/frame_rules.hpp"

namespace perftally::profile {
namespace {

/// The cast is safe, because SiteTable creates every CodeSite as a CachedSite.
Image& image_at(const CodeSite& site) { return *static_cast<const CachedSite&>(site).image; }

std::uint64_t function_start(const CodeSite& site) { return site.position - site.offset; }

std::uint64_t pair_of_functions(const CodeSite& caller, const CodeSite& callee) {
  return std::uint64_t{caller.function->id} << 32 | callee.function->id;
}

/// The address of a position in the same mapping as `frame`.
std::uint64_t address_beside(const StackEntry& frame, std::uint64_t position) {
  return frame.address - (frame.is_return ? 1 : 0) - frame.site->position + position;
}

bool starts_function(Image& image, std::uint64_t position) {
  const auto symbol = image.symbol(position);
  return symbol && symbol->offset == 0;
}

}  // namespace

void CallEdges::learn(const StackEntry& caller, const CodeSite& callee) {
  if (caller.is_return) learned_[pair_of_functions(*caller.site, callee)] = caller.site;
}

std::optional<StackEntry> CallEdges::call_of(const CodeSite& callee, const StackEntry& frame,
                                             const AddressSpace& space) {
  if (const auto seen = learned_.find(pair_of_functions(*frame.site, callee));
      seen != learned_.end()) {
    return StackEntry{seen->second, address_beside(frame, seen->second->position) + 1, true};
  }
  if (!callee.function->known || &image_at(callee) != &image_at(*frame.site)) return {};
  const auto& calls = body_of(*frame.site).return_by_target;
  const auto found = calls.find(function_start(callee));
  if (found == calls.end()) return {};
  const std::uint64_t address = address_beside(frame, found->second);
  return StackEntry{&sites_.in_process(space, address - 1), address, true};
}

std::optional<StackEntry> CallEdges::function_between(const CodeSite& callee,
                                                      const StackEntry& frame,
                                                      const AddressSpace& space) {
  const auto entry_at = [&](std::uint64_t position) {
    const std::uint64_t address = address_beside(frame, position);
    return StackEntry{&sites_.in_process(space, address), address};
  };
  const auto [known, is_new] = between_.try_emplace(pair_of_functions(*frame.site, callee));
  if (is_new) {
    std::vector<std::uint64_t> candidates;
    for (const auto& [target, return_position] : body_of(*frame.site).return_by_target) {
      if (call_of(callee, entry_at(target), space)) candidates.push_back(target);
    }
    if (candidates.size() == 1) known->second = candidates.front();
  }
  if (!known->second) return {};
  return entry_at(*known->second);
}

std::optional<StackEntry> CallEdges::target_of(const StackEntry& caller,
                                               const AddressSpace& space) {
  const CallInstruction call = instruction_of(caller);
  if (call.kind != CallInstruction::direct) return {};
  const std::uint64_t address = caller.address + static_cast<std::uint64_t>(call.displacement);
  return StackEntry{&sites_.in_process(space, address), address};
}

bool CallEdges::may_be_return_address(const StackEntry& caller) {
  return instruction_of(caller).kind != CallInstruction::none;
}

bool CallEdges::may_continue_in(const CodeSite& callee, const StackEntry& entry,
                                const AddressSpace& space) {
  if (entry.site->function == callee.function || !callee.function->known) return true;
  // If the function contains a call to `callee`, a call is more likely than a jump.
  return body_of(*entry.site).may_jump_out && !call_of(callee, entry, space);
}

bool CallEdges::is_known_call(const StackEntry& caller, const CodeSite& callee,
                              const AddressSpace& space) {
  if (!caller.is_return || !callee.function->known) return true;  // There is nothing to check.
  const auto entry = target_of(caller, space);
  if (!entry) return call_of(callee, caller, space).has_value();
  const Function& called = *entry->site->function;
  if (&called == callee.function || called.name == callee.function->name + "@plt") return true;
  const auto& targets = body_of(*entry->site).jump_targets;
  return std::ranges::count(targets, function_start(callee)) > 0 || call_of(callee, caller, space);
}

bool CallEdges::reads_code() const {
  return Architecture::named(recording_.arch) == Architecture::named("x86_64");
}

std::string_view CallEdges::code(Image& image, std::uint64_t start, std::uint64_t size) const {
  return reads_code() ? image.code(start, size) : "";
}

CallEdges::CallInstruction CallEdges::instruction_of(const StackEntry& caller) {
  if (!caller.is_return) return {CallInstruction::other};
  const CodeSite& site = *caller.site;
  if (site.id >= instructions_.size()) instructions_.resize(site.id + 1);
  CallInstruction& call = instructions_[site.id];
  if (call.kind != CallInstruction::unread) return call;

  Image& image = image_at(site);
  const std::uint64_t end = site.position + 1;
  const std::string_view bytes = code(image, end - x86::longest_call, x86::longest_call);
  const auto displacement = x86::final_direct_call(bytes);
  if (displacement && starts_function(image, end + static_cast<std::uint64_t>(*displacement))) {
    return call = {CallInstruction::direct, static_cast<std::int32_t>(*displacement)};
  }
  const bool may_be_call = bytes.empty() || displacement || x86::ends_with_indirect_call(bytes);
  return call = {may_be_call ? CallInstruction::other : CallInstruction::none};
}

const CallEdges::Body& CallEdges::body_of(const CodeSite& site) {
  const auto [entry, is_new] = bodies_.try_emplace(site.function->id);
  Body& body = entry->second;
  if (!is_new || !site.function->known) return body;

  Image& image = image_at(site);
  const std::uint64_t start = function_start(site);
  const std::string_view bytes = code(image, start, image.next_boundary(start) - start);
  const auto position = [&](std::int64_t offset) {
    return start + static_cast<std::uint64_t>(offset);
  };
  for (const x86::DirectBranch& call : x86::direct_calls(bytes)) {
    if (starts_function(image, position(call.target)))
      body.return_by_target.emplace(position(call.target), position(call.end));
  }
  // A jump leaves the function if it is a tail call, or goes to the function's cold part.
  for (const x86::DirectBranch& jump : x86::direct_jumps(bytes)) {
    const auto symbol = jump.target != 0 ? image.symbol(position(jump.target)) : std::nullopt;
    if (symbol && (symbol->offset == 0 || symbol->name.find(".cold") != std::string_view::npos))
      body.jump_targets.push_back(position(jump.target) - symbol->offset);
  }
  body.may_jump_out = bytes.empty() || x86::has_indirect_jump(bytes) || !body.jump_targets.empty();
  return body;
}

}  // namespace perftally::profile
