#include "translator/tools/functions/functions.hpp"

#include "translator/core/trace.hpp"
#include "translator/tools/counting/counting.hpp"
#include "translator/tools/counting/ledger_writer.hpp"
#include "translator/tools/functions/address_map_writer.hpp"
#include "translator/tools/functions/generated_code.hpp"
#include "translator/x86_64/instrumentation/block_writer.hpp"

namespace perftally::translator {
namespace {

/// A private copy, for the child of a fork: its parent's chunk of the ledger may have been freed.
BlockDescriptions* block_descriptions;
std::uint32_t words_used;

void add_word(std::uint16_t word) { block_descriptions->words[words_used++] = word; }

const std::uint16_t* block_description_of(BlockIndex block) {
  return block_descriptions->words + block_descriptions->first_word[block];
}

void publish(const Locked& lock, BlockIndex first, BlockIndex end) {
  BlockDescriptions* shared = published_block_descriptions(lock);
  if (shared == nullptr) return;
  const std::uint32_t word = block_descriptions->first_word[first];
  __builtin_memcpy(shared->words + word, block_descriptions->words + word,
                   (words_used - word) * sizeof *shared->words);
  __builtin_memcpy(shared->first_word + first, block_descriptions->first_word + first,
                   (end - first) * sizeof *shared->first_word);
}

/// Finds or adds an instruction's counter. Two threads may add the same one, which does no harm.
InstructionCounter& counter_at(CodeLocation location, std::uint16_t events) {
  auto& bucket =
      address_map
          ->buckets[(location + events) * 0x9e3779b97f4a7c15 >> (64 - AddressMap::bucket_bits)];
  for (std::uint32_t index = bucket; index != 0 && index < AddressMap::most_counters;) {
    InstructionCounter& counter = address_map->counters[index];
    if (counter.location == location && counter.events == events) return counter;
    index = counter.next;
  }
  const std::uint32_t index = address_map->counters_used < AddressMap::most_counters
                                  ? AddressMap::overflow_counters + address_map->counters_used++
                                  : ~0U;
  if (index >= AddressMap::most_counters) {
    address_map->counters[events].events = events;
    return address_map->counters[events];
  }
  InstructionCounter& counter = address_map->counters[index];
  counter = {.location = location, .next = bucket, .events = events};
  for (std::uint32_t head = counter.next; !bucket.compare_exchange_weak(head, index);)
    counter.next = head;
  return counter;
}

/// The thread must be `in_cache`.
CodeLocation location_of_last_instruction(const Thread& thread) {
  const BlockIndex block = data_of(thread).last_block;
  CodeLocation last = 0;
  if (block < code_cache().block_count())
    for_each_instruction(block_description_of(block),
                         [&last](CodeLocation at, unsigned) { last = at; });
  return last;
}

}  // namespace

void FunctionsTool::on_process_start(int /*ledger_descriptor*/) {
  constexpr Word size = page_ceiling(sizeof(AddressMap));
  address_map = pointer<AddressMap>(reserve_apart(Locked{}, size));
  if (!map_chunks(0, address_of(address_map), size)) give_up_for_memory();
  process.needs.reads_clock = true;
}

void FunctionsTool::on_cache_created(const Locked& lock) {
  block_descriptions = pointer<BlockDescriptions>(reserve_apart(lock, sizeof(BlockDescriptions)));
  on_flush(lock);
}

void FunctionsTool::on_flush(const Locked& lock) {
  words_used = 1;  // Slots without a block have the empty description at index 0.
  publish(lock, 0, event_count);
}

void FunctionsTool::after_fork_in_child(const Locked& lock, Thread& /*thread*/) {
  forget_last_location();
  start_jit_process(lock);
  publish(lock, 0, code_cache(lock).block_count());
}

bool FunctionsTool::needs_flush(const Locked& /*lock*/) {
  // Each instruction of a hot trace may have a side exit, with a description of its own.
  constexpr std::uint32_t most_per_trace =
      Trace::most_instructions *
      (3 + DescriptionWord::per_location + DescriptionWord::most_per_block);
  return BlockDescriptions::most_words - words_used <=
         most_per_trace + DescriptionWord::most_per_block;
}

void FunctionsTool::on_block(BlockWriter& block) {
  block_descriptions->first_word[block.index] = words_used;
  CodeLocation expected = 0;
  for (const Instruction& instruction : block.instructions) {
    const CodeLocation location = location_of(block.lock, instruction.pc);
    if (location != expected) {
      add_word(DescriptionWord::go_to);
      __builtin_memcpy(block_descriptions->words + words_used, &location, sizeof location);
      words_used += DescriptionWord::per_location;
    }
    add_word(DescriptionWord::of(instruction.shape.length, instruction.shape.events));
    expected = location + instruction.shape.length;
  }
  add_word(DescriptionWord::end);
  publish(block.lock, block.index, block.index + 1);
  block.wants_instructions = true;
  block.logs.tag_of = [](const Locked& lock, Address pc) { return location_of(lock, pc); };
}

/// The translator may have to count this instruction itself, or uncount it, and needs its location.
void FunctionsTool::before_instruction(BlockWriter& block, const Instruction& instruction) {
  const InstructionKind kind = instruction.shape.kind;
  if ((is_indirect(kind) && !instruction.followed) || kind == InstructionKind::system_call)
    block.store(tool_data_offset + offsetof(ToolData, last_block), block.index);
}

void FunctionsTool::on_dispatch(Thread& thread, Exit::Reason reason) {
  if (reason == Exit::system_call)
    data_of(thread).system_call_location = location_of_last_instruction(thread);
}

void FunctionsTool::count_system_call(Thread& thread, std::int64_t change) {
  count_at(thread, data_of(thread).system_call_location, bit(instructions), change);
}

void FunctionsTool::uncount_faulting_branch(Thread& thread) {
  count_at(thread, location_of_last_instruction(thread), bit(instructions) | bit(branches), -1);
}

void count_at(const Thread& thread, CodeLocation location, unsigned events, std::int64_t change) {
  if (thread.stands_in_for != nullptr) return;
  if (data_of(thread).outside != 0 ||
      (process.settings.first_thread_only && thread.ledger_serial != 1))
    return;
  InstructionCounter& counter = counter_at(location, static_cast<std::uint16_t>(events));
  __atomic_fetch_add(&counter.passes, static_cast<Word>(change), __ATOMIC_RELEASE);
}

/// Corrects the counts of a partly executed block. If its counter has not been incremented yet,
/// adds the instructions that ran. Otherwise subtracts those that did not run.
void FunctionsTool::count_partial_block(Thread& thread, const Progress& progress) {
  const std::int64_t part = uncounted(progress, instructions);
  if (part == 0) return;
  BlockIndex block = part > 0 ? progress.next_block : progress.next_block - 1;
  if (progress.owed != 0) block = progress.owed_block;
  const std::int64_t size = events_of(block).of[instructions];
  std::int64_t index = 0;
  for_each_instruction(block_description_of(block), [&](CodeLocation location, unsigned events) {
    if (events == 0) return;
    if (index < part) count_at(thread, location, events, 1);
    if (index >= size + part) count_at(thread, location, events, -1);
    ++index;
  });
}

}  // namespace perftally::translator
