#include "translator/tools/functions/description_writer.hpp"

#include "translator/core/trace.hpp"
#include "translator/tools/counting/accounts.hpp"
#include "translator/tools/counting/ledger_writer.hpp"
#include "translator/tools/functions/module_map.hpp"

namespace perftally::translator {
namespace {

/// The child of a fork cannot copy its parent's chunk of the ledger, which may have been freed.
BlockDescriptions* block_descriptions;
std::uint32_t marks_used;

void add_mark(std::uint16_t mark) { block_descriptions->marks[marks_used++] = mark; }

const std::uint16_t* block_description_of(BlockIndex block) {
  return block_descriptions->marks + block_descriptions->first_mark[block];
}

void publish(const Locked& lock, BlockIndex first, BlockIndex end) {
  BlockDescriptions* shared = published_block_descriptions(lock);
  if (shared == nullptr) return;
  const std::uint32_t mark = block_descriptions->first_mark[first];
  __builtin_memcpy(shared->marks + mark, block_descriptions->marks + mark,
                   (marks_used - mark) * sizeof *shared->marks);
  __builtin_memcpy(shared->first_mark + first, block_descriptions->first_mark + first,
                   (end - first) * sizeof *shared->first_mark);
}

/// Two threads may add the same one at once, which does no harm.
InstructionCounter& single_at(CodeLocation place, std::uint16_t events) {
  AddressMap& address_map = *process.address_map;
  auto& bucket =
      address_map.buckets[(place + events) * 0x9e3779b97f4a7c15 >> (64 - AddressMap::bucket_bits)];
  for (std::uint32_t index = bucket; index != 0 && index < AddressMap::most_singles;) {
    InstructionCounter& single = address_map.singles[index];
    if (single.place == place && single.events == events) return single;
    index = single.next;
  }
  const std::uint32_t index = address_map.singles_used < AddressMap::most_singles
                                  ? AddressMap::placeless_singles + address_map.singles_used++
                                  : ~0U;
  if (index >= AddressMap::most_singles) {
    address_map.singles[events].events = events;
    return address_map.singles[events];
  }
  InstructionCounter& single = address_map.singles[index];
  single = {.place = place, .next = bucket, .events = events};
  for (std::uint32_t head = single.next; !bucket.compare_exchange_weak(head, index);)
    single.next = head;
  return single;
}

}  // namespace

void restart_block_descriptions(const Locked& lock, BlockIndex blocks) {
  if (block_descriptions == nullptr)
    block_descriptions = pointer<BlockDescriptions>(reserve_apart(lock, sizeof(BlockDescriptions)));
  if (blocks == event_count)
    marks_used = 1;  // Slots without a block have the empty block description at 0.
  publish(lock, 0, blocks);
}

bool block_descriptions_have_room(const Locked& /*lock*/) {
  constexpr std::uint32_t most_per_trace =
      Trace::most_instructions * (3 + DescriptionWord::per_place);
  return BlockDescriptions::most_marks - marks_used >
         most_per_trace + DescriptionWord::most_per_block;
}

void add_block_description(const Locked& lock, BlockIndex block, const Instruction* first,
                           const Instruction* end) {
  block_descriptions->first_mark[block] = marks_used;
  for (CodeLocation expected = 0; first != end; ++first) {
    const CodeLocation place = place_of(lock, first->pc);
    if (place != expected) {
      add_mark(DescriptionWord::go_to);
      __builtin_memcpy(block_descriptions->marks + marks_used, &place, sizeof place);
      marks_used += DescriptionWord::per_place;
    }
    add_mark(DescriptionWord::of(first->shape.length, first->shape.events));
    expected = place + first->shape.length;
  }
  add_mark(DescriptionWord::end);
  publish(lock, block, block + 1);
}

CodeLocation place_of_last_instruction(BlockIndex block) {
  CodeLocation last = 0;
  if (block < code_cache().block_count())
    for_each_instruction(block_description_of(block),
                         [&last](CodeLocation place, unsigned) { last = place; });
  return last;
}

void count_single(const Thread& thread, CodeLocation place, unsigned events, std::int64_t change) {
  if (thread.stands_in_for != nullptr) return;
  if (thread.outside != 0 || (process.settings.first_thread_only && thread.ledger_serial != 1))
    return;
  InstructionCounter& single = single_at(place, static_cast<std::uint16_t>(events));
  __atomic_fetch_add(&single.passes, static_cast<Word>(change), __ATOMIC_RELEASE);
}

void count_singly(const Thread& thread, BlockIndex block, std::int64_t part) {
  const std::int64_t size = weight_of(block).of[instructions];
  std::int64_t index = 0;
  for_each_instruction(block_description_of(block), [&](CodeLocation place, unsigned events) {
    if (events == 0) return;
    if (index < part) count_single(thread, place, events, 1);
    if (index >= size + part) count_single(thread, place, events, -1);
    ++index;
  });
}

}  // namespace perftally::translator
