#include "translator/core/code_cache.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <utility>

#include "translator/core/dead_threads.hpp"
#include "translator/core/hooks.hpp"
#include "translator/core/reuse/reuse.hpp"
#include "translator/core/stale_code.hpp"
#include "translator/core/trace.hpp"
#include "translator/x86_64/code_check.hpp"

namespace perftally::translator {
namespace {

constinit CodeCache the_cache;

/// A thread that enters the cache after this call sees all that the caller has unlinked.
bool has_threads_inside(const Locked& lock) {
  bool any = false;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  for_each_thread(lock, [&any](const Thread& thread) { any = any || thread.in_cache; });
  return any;
}

}  // namespace

CodeCache& code_cache(const Locked& /*lock*/) { return the_cache; }
const CodeCache& code_cache() { return the_cache; }

void flush_code_cache(const Locked& lock) {
  look_for_stale_code(lock);
  the_cache.evacuate(lock);
  hooks::on_flush(lock);
  the_cache.clear(lock);
}

void CodeCache::allocate(const Locked& lock) {
  blocks_.allocate();
  exits_.allocate();
  fragments_.allocate();
  steps_.allocate();
  sources_.allocate();
  room_for_buckets_ = reserve(sizeof(Buckets));
  allocate_code();
  blocks_.start_in_early_memory();
  exits_.start_in_early_memory();
  fragments_.start_in_early_memory();
  steps_.start_in_early_memory();
  sources_.start_in_early_memory();
  branch_table_.allocate(stubs_.gateway(ExitStubs::table_miss));
  clear(lock);
}

void CodeCache::allocate_code() {
  const Address mapping = try_reserve(mapping_size, PROT_READ | PROT_WRITE | PROT_EXEC);
  if (mapping == 0) give_up_for_memory();
  end_of_mapping_ = mapping + mapping_size;
  const Address early = huge_page_ceiling(mapping);
  start_ = early + early_size;
  // The literals are few, and keep small pages.
  use_huge_pages(mapping, start_ + code_size + stubs_size - mapping);
  offer_early_memory({early, start_});
  stubs_.write_gateways(start_ + code_size);
}

const Fragment& CodeCache::fragment_at(Address address) const {
  return std::ranges::upper_bound(fragments_.items(), offset_of(address), {}, &Fragment::code)[-1];
}

const Fragment& CodeCache::fragment_of(BlockIndex block) const {
  const auto first_block = [](const Fragment& fragment) { return fragment.first_block; };
  return std::ranges::upper_bound(fragments_.items(), block, {}, first_block)[-1];
}

BlockIndex CodeCache::find(Address pc) const {
  BlockIndex index = bucket_of(pc);
  while (index != 0 && blocks_[index].pc != pc) index = blocks_[index].next;
  return index;
}

bool CodeCache::has_room(std::uint32_t more) {
  constexpr std::uint32_t most = Trace::most_instructions;
  return blocks_.make_room(3 * most + 1 + more) && exits_.make_room(5 * most + 1 + more) &&
         exits_.size() + 5 * most + more < ExitStubs::exits_in(stubs_size) &&
         fragments_.make_room(2 + more) && steps_.make_room(32 * most + 1) &&
         sources_.make_room(most + 1 + more) &&
         start_ + code_size - end_of_code_ > std::size_t{512} * most &&
         end_of_mapping_ - end_of_literals_ > sizeof(Word) * (most + more);
}

Address CodeCache::begin_fragment(bool is_hot) {
  end_of_code_ = (end_of_code_ + 15) & ~Address{15};
  first_new_exit_ = exits_.size();
  first_new_source_ = sources_.size();
  fragments_.add({.code = offset_of(end_of_code_),
                  .first_step = steps_.size(),
                  .first_block = blocks_.size() & 0x7fffffff,
                  .is_hot = is_hot});
  return end_of_code_;
}

BlockIndex CodeCache::add_block(Address pc, Address code) {
  if (code == 0) return blocks_.add({.pc = pc});
  BlockIndex& bucket = bucket_of(pc);
  return bucket = blocks_.add({.pc = pc, .code = offset_of(code), .next = bucket});
}

void CodeCache::add_exit(Exit::Reason reason, Address target, Address site) {
  exits_.add({.target = target, .site = offset_of(site), .reason = reason});
}

void CodeCache::add_source(Range source, Word hash, std::uint32_t fragment) {
  static_assert(Trace::most_instructions * Instruction::longest < page_size);
  static_assert(most_fragments < 1 << 20);
  static_assert(sizeof(Source) == 24, "another size would move the program: see room_for_image");
  std::uint32_t& bucket = buckets_->sources[source.start / page_size % source_buckets];
  bucket = sources_.add({.start = source.start,
                         .hash = hash,
                         .size = static_cast<std::uint32_t>(source.end - source.start) & 0xfff,
                         .fragment = fragment & 0xfffff,
                         .next = bucket});
}

Address CodeCache::add_literal(Word value) {
  *pointer<Word>(end_of_literals_) = value;
  end_of_literals_ += sizeof value;
  return end_of_literals_ - sizeof value;
}

void CodeCache::end_fragment(Address end) {
  end_of_code_ = end;
  link_exits_from(first_new_exit_);
}

Address CodeCache::add_code(std::span<const std::uint8_t> code, unsigned alignment) {
  const Address start = (end_of_code_ + alignment - 1) & -Address{alignment};
  __builtin_memcpy(pointer<void>(start), code.data(), code.size());
  end_of_code_ = start + code.size();
  return start;
}

std::uint32_t CodeCache::add_steps(std::span<const RecoveryStep> steps) {
  const std::uint32_t first = steps_.size();
  steps_.add_all(steps);
  return first;
}

void CodeCache::link_exits_from(std::uint32_t first) {
  constexpr std::uint32_t ahead = 16;
  for (std::uint32_t index = first; index < exits_.size(); ++index) {
    if (index + ahead < exits_.size()) __builtin_prefetch(&bucket_of(exits_[index + ahead].target));
    const Exit& exit = exits_[index];
    const BlockIndex target = exit.is_branch() ? find(exit.target) : 0;
    target != 0 ? link(index, target) : unlink(index);
  }
}

void CodeCache::link_waiting_exits() {
  for (std::uint32_t index = ExitStubs::first_exit; index < exits_.size(); ++index) {
    const Exit& exit = exits_[index];
    const BlockIndex target = exit.is_branch() && !exit.linked ? find(exit.target) : 0;
    if (target != 0) link(index, target);
  }
}

CodeCache::Extent CodeCache::last_fragment() const {
  return {.index = fragments_.size() - 1,
          .code_size = offset_of(end_of_code_) - fragments().back().code,
          .first_exit = first_new_exit_,
          .first_source = first_new_source_ - 1};
}

std::uint32_t CodeCache::step_count(const Fragment& fragment) const {
  const bool is_last = &fragment == &fragments().back();
  return (is_last ? steps_.size() : (&fragment)[1].first_step) - fragment.first_step;
}

void CodeCache::add_entry(BlockIndex index, Address entry) {
  blocks_[index].entry = offset_of(entry);
  branch_table_.insert(blocks_[index].pc, entry);
}

void CodeCache::link(std::uint32_t exit, BlockIndex target) {
  Exit& from = exits_[exit];
  if (from.linked) return;  // Another thread took the same exit and linked it first.
  Block& to = blocks_[target];
  from.linked = true;
  from.next_link = to.first_link & Exit::index_mask;
  to.first_link = exit;
  leave_stub(exit, address(to.code));
}

void CodeCache::link_side_exit(std::uint32_t exit, Address code) {
  exits_[exit].linked = true;
  leave_stub(exit, code);
}

void CodeCache::leave_stub(std::uint32_t exit, Address code) {
  const Address site = address(exits_[exit].site);
  const Address stub = jump_target(site);
  aim_jump(site, code);
  // Another thread could have jumped to the stub already.
  if (first_thread() != nullptr && first_thread()->next == nullptr) stubs_.release(exit, stub);
}

void CodeCache::replace_block(BlockIndex old, BlockIndex hot) {
  for (std::uint32_t next = std::exchange(blocks_[old].first_link, 0); next != 0;) {
    const std::uint32_t exit = std::exchange(next, std::uint32_t{exits_[next].next_link});
    exits_[exit].next_link = blocks_[hot].first_link & Exit::index_mask;
    blocks_[hot].first_link = exit;
    aim_jump(address(exits_[exit].site), address(blocks_[hot].code));
  }
  drop_block(old);
}

void CodeCache::unlink(std::uint32_t exit) {
  Exit& from = exits_[exit];
  const auto gateway = from.reason == Exit::stale  ? ExitStubs::flags_in_ax
                       : from.reason > Exit::stale ? ExitStubs::spilled
                                                   : ExitStubs::plain;
  aim_jump(address(from.site), stubs_.write(exit, gateway));
  from.linked = false;  // Done last, in case the caller is killed midway.
}

void CodeCache::drop(const Locked& lock, Range source) {
  stop_reuse_in(lock, source);
  bool was_hot = false;
  remove_sources_if(source, [&](const Source& overlapping) {
    was_hot = was_hot || fragments_[overlapping.fragment].is_hot;
    drop_fragment(overlapping.fragment);
    return true;
  });
  if (was_hot && has_threads_inside(lock)) wait_for_threads(lock);
}

void CodeCache::drop_unchecked_at_once(const Locked& /*lock*/, Range pages) {
  remove_sources_if(pages, [this](const Source& overlapping) {
    // Checked code that runs on into a frozen page does not check again after a store there.
    const Address last = overlapping.start + overlapping.size - 1;
    if (overlapping.hash == 0 && page_floor(overlapping.start) == page_floor(last)) return false;
    const std::uint32_t index = overlapping.fragment;
    drop_fragment(index);  // First, because the branch table reads the code of its entries.
    const std::uint32_t end =
        index + 1 < fragments_.size() ? fragments_[index + 1].first_step : steps_.size();
    write_faults_over(address(fragments_[index].code), {steps(fragments_[index]), &steps_[end]});
    return true;
  });
}

void CodeCache::drop_fragment_of(std::uint32_t exit) {
  const Fragment& fragment = fragment_at(address(exits_[exit].site));
  drop_fragment(static_cast<std::uint32_t>(&fragment - &fragments_[0]));
}

void CodeCache::drop_fragment(std::uint32_t index) {
  const BlockIndex end = end_of(fragments_[index]);
  for (BlockIndex block = fragments_[index].first_block; block < end; ++block) drop_block(block);
}

void CodeCache::drop_block(BlockIndex index) {
  Block& block = blocks_[index];
  if (block.code == 0) return;
  block.code = 0;
  BlockIndex* link = &bucket_of(block.pc);
  while (*link != index) link = &blocks_[*link].next;
  *link = block.next;
  if (block.entry != 0) branch_table_.remove(block.pc, address(block.entry));
  for (std::uint32_t exit = block.first_link; exit != 0; exit = exits_[exit].next_link)
    unlink(exit);
}

void CodeCache::evacuate(const Locked& lock) {
  branch_table_.clear();
  if (!has_threads_inside(lock)) return;
  for (std::uint32_t exit = ExitStubs::first_exit; exit < exits_.size(); ++exit) {
    if (exits_[exit].linked) unlink(exit);
  }
  for_each_thread(lock, [](const Thread& thread) {
    while (thread.in_cache && !has_died(thread)) sys(SYS_sched_yield);
  });
}

void CodeCache::wait_for_threads(const Locked& lock) {
  evacuate(lock);
  // That has emptied the branch table, and may have unlinked the exits. So put everything back.
  for (std::uint32_t exit = ExitStubs::first_exit; exit < exits_.size(); ++exit) {
    if (exits_[exit].linked) unlink(exit);
  }
  for (BlockIndex index = event_count; index < blocks_.size(); ++index) {
    Block& block = blocks_[index];
    block.first_link = 0;
    if (block.code != 0 && block.entry != 0) branch_table_.insert(block.pc, address(block.entry));
  }
  link_waiting_exits();
}

Range CodeCache::move_branch_table(const Locked& lock) {
  evacuate(lock);
  return branch_table_.move();
}

void CodeCache::release(const Locked& lock) {
  evacuate(lock);
  clear(lock);
  shrink(start_, end_of_mapping_ - start_);
  blocks_.shrink();
  exits_.shrink();
  fragments_.shrink();
  steps_.shrink();
  sources_.shrink();
}

void CodeCache::clear_buckets() {
  static_assert(sizeof(Buckets) <= BranchTable::spare_size);
  const Address place = branch_table_.spare() != 0 ? branch_table_.spare() : room_for_buckets_;
  const bool is_fresh = std::exchange(buckets_, pointer<Buckets>(place)) != pointer<Buckets>(place);
  if (!is_fresh) __builtin_memset(buckets_, 0, sizeof(Buckets));
}

void CodeCache::clear(const Locked& /*lock*/) {
  ++generation_;
  end_of_code_ = start_ + first_code;
  end_of_literals_ = start_ + code_size + stubs_size;
  stubs_.release_all();
  blocks_.truncate(event_count);  // The first counters each count one Event directly.
  exits_.truncate(ExitStubs::first_exit);
  fragments_.truncate(0);
  steps_.truncate(0);
  sources_.truncate(1);
  clear_buckets();
  branch_table_.aim_misses(stubs_.gateway(ExitStubs::table_miss));
}

}  // namespace perftally::translator
