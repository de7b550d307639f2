#include "translator/x86_64/hot/side_exits.hpp"

#include "translator/core/code_reader.hpp"
#include "translator/core/stale_code.hpp"
#include "translator/linux/memory_calls.hpp"
#include "translator/x86_64/decoding/patterns.hpp"

namespace perftally::translator {
namespace {

/// A conditional branch has one side exit, and a return at most two.
struct PlannedExit {
  const Instruction* first;  ///< The instructions that its counter stands for.
  const Instruction* end;
  Address target;
} planned[2 * Trace::most_instructions];

/// Whether the code at `pc` overwrites the flags before it uses them. If so, the hot trace of
/// `exit` comes to depend on that code, and is dropped with it.
bool relies_on_dead_flags(const Locked& lock, std::uint32_t exit, Address pc) {
  if (fills_pages_itself()) return false;
  constexpr std::size_t most = 6;
  Instruction next[most];
  CodeReader reader{lock, pc};
  std::size_t count = 0;
  for (Address at = pc; count < most; at = next[count++].next()) {
    reader.read(next[count], at);
    if (next[count].shape.kind != InstructionKind::plain) break;
  }
  if (reader.needs_checks() || !flags_are_dead({next, count})) return false;
  std::uint8_t bytes[most * sizeof next->bytes];
  const unsigned size = copy_bytes(next, next + count, bytes);
  CodeCache& cache = code_cache(lock);
  const Fragment& trace = cache.fragment_at(cache.address(cache.exit(exit).site));
  cache.add_source({pc, pc + size}, hash_of_code(bytes, size),
                   static_cast<std::uint32_t>(&trace - cache.fragments().data()));
  return true;
}

}  // namespace

SideExits::SideExits(FragmentWriter& code, const Trace& trace)
    : code_{code}, first_block_{code.cache().block_count()} {
  if (!trace.is_hot) return;
  for (const Instruction& instruction : std::span{trace.instructions, trace.size})
    first_block_ += instruction.starts_block ? 1 : 0;
}

std::optional<SideExit> SideExits::plan(const BlockWriter& block, const Instruction* rest,
                                        Address target) {
  const Instruction* const first = block.instructions.data();
  const bool is_counted = !block.needs_increment;
  const PlannedExit exit = is_counted ? PlannedExit{rest, first + block.instructions.size(), target}
                                      : PlannedExit{first, rest, target};
  if (exit.first == exit.end) return {};
  planned[count_] = exit;
  return SideExit{first_block_ + count_++, is_counted ? -1 : 1};
}

void SideExits::add_blocks(const Locked& lock) {
  for (const PlannedExit& exit : std::span{planned, count_}) {
    BlockWriter block{lock, code_, {exit.first, exit.end}, code_.cache().add_block(exit.target, 0)};
    hooks::on_block(block);
  }
}

void emit_side_exit(const Locked& lock, std::uint32_t exit) {
  CodeCache& cache = code_cache(lock);
  const auto [block, amount] = std::bit_cast<SideExit>(cache.exit(exit).target);
  const Address target = cache.block(block).pc;
  const bool may_change_flags = relies_on_dead_flags(lock, exit, target);
  FragmentWriter code{cache, /*is_hot=*/true};
  const Address start = code.here();
  code.arrive(target);
  code.owe(block, amount);
  may_change_flags ? count_in_place(code, block, amount) : count_with_spill(code, block, amount);
  code.exit(Exit::branch, target, 0xe9);
  code.finish();
  cache.link_side_exit(exit, start);
}

}  // namespace perftally::translator
