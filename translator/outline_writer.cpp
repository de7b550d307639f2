#include "translator/outline_writer.hpp"

#include "translator/accounts.hpp"
#include "translator/ledger_writer.hpp"
#include "translator/module_map.hpp"
#include "translator/trace.hpp"

namespace perftally::translator {
namespace {

/// The child of a fork cannot copy its parent's piece of the ledger, which may have been freed.
Outlines* outlines;
std::uint32_t marks_used;

void add_mark(std::uint16_t mark) { outlines->marks[marks_used++] = mark; }

const std::uint16_t* outline_of(BlockIndex block) {
  return outlines->marks + outlines->first_mark[block];
}

void publish(const Locked& lock, BlockIndex first, BlockIndex end) {
  Outlines* shared = published_outlines(lock);
  if (shared == nullptr) return;
  const std::uint32_t mark = outlines->first_mark[first];
  __builtin_memcpy(shared->marks + mark, outlines->marks + mark,
                   (marks_used - mark) * sizeof *shared->marks);
  __builtin_memcpy(shared->first_mark + first, outlines->first_mark + first,
                   (end - first) * sizeof *shared->first_mark);
}

/// Two threads may add the same one at once, which does no harm.
Single& single_at(Place place, std::uint16_t events) {
  Atlas& atlas = *process.atlas;
  auto& bucket = atlas.buckets[(place + events) * 0x9e3779b97f4a7c15 >> (64 - Atlas::bucket_bits)];
  for (std::uint32_t index = bucket; index != 0 && index < Atlas::most_singles;) {
    Single& single = atlas.singles[index];
    if (single.place == place && single.events == events) return single;
    index = single.next;
  }
  const std::uint32_t index = atlas.singles_used < Atlas::most_singles
                                  ? Atlas::placeless_singles + atlas.singles_used++
                                  : ~0U;
  if (index >= Atlas::most_singles) {
    atlas.singles[events].events = events;
    return atlas.singles[events];
  }
  Single& single = atlas.singles[index];
  single = {.place = place, .next = bucket, .events = events};
  for (std::uint32_t head = single.next; !bucket.compare_exchange_weak(head, index);)
    single.next = head;
  return single;
}

}  // namespace

void restart_outlines(const Locked& lock, BlockIndex blocks) {
  if (outlines == nullptr) outlines = pointer<Outlines>(reserve_apart(lock, sizeof(Outlines)));
  if (blocks == event_count) marks_used = 1;  // Slots without a block have the empty outline at 0.
  publish(lock, 0, blocks);
}

bool outlines_have_room(const Locked& /*lock*/) {
  constexpr std::uint32_t most_per_trace = Trace::most_instructions * (3 + Mark::per_place);
  return Outlines::most_marks - marks_used > most_per_trace + Mark::most_per_block;
}

void add_outline(const Locked& lock, BlockIndex block, const Instruction* first,
                 const Instruction* end) {
  outlines->first_mark[block] = marks_used;
  for (Place expected = 0; first != end; ++first) {
    const Place place = place_of(lock, first->pc);
    if (place != expected) {
      add_mark(Mark::go_to);
      __builtin_memcpy(outlines->marks + marks_used, &place, sizeof place);
      marks_used += Mark::per_place;
    }
    add_mark(Mark::of(first->shape.length, first->shape.events));
    expected = place + first->shape.length;
  }
  add_mark(Mark::end);
  publish(lock, block, block + 1);
}

Place place_of_last_instruction(BlockIndex block) {
  Place last = 0;
  if (block < code_cache().block_count())
    for_each_instruction(outline_of(block), [&last](Place place, unsigned) { last = place; });
  return last;
}

void count_single(const Thread& thread, Place place, unsigned events, std::int64_t change) {
  if (thread.stands_in_for != nullptr) return;
  if (thread.outside != 0 || (process.settings.first_thread_only && thread.ledger_serial != 1))
    return;
  Single& single = single_at(place, static_cast<std::uint16_t>(events));
  __atomic_fetch_add(&single.passes, static_cast<Word>(change), __ATOMIC_RELEASE);
}

void count_singly(const Thread& thread, BlockIndex block, std::int64_t part) {
  const std::int64_t size = weight_of(block).of[instructions];
  std::int64_t index = 0;
  for_each_instruction(outline_of(block), [&](Place place, unsigned events) {
    if (events == 0) return;
    if (index < part) count_single(thread, place, events, 1);
    if (index >= size + part) count_single(thread, place, events, -1);
    ++index;
  });
}

}  // namespace perftally::translator
