#include "translator/core/reuse/batch.hpp"

#include <algorithm>
#include <bit>

#include "translator/core/hooks.hpp"
#include "translator/core/stale_code.hpp"
#include "translator/x86_64/reuse/portable_code.hpp"

namespace perftally::translator {
namespace {

struct SavedSource {
  Word hash;
  std::uint32_t start;
  std::uint32_t size;
};

struct SavedBlock {
  std::uint32_t pc;
  std::uint16_t code;  ///< The offset in the fragment, like an exit's `site`.
  std::uint8_t events[exact_count];
};

struct SavedExit {
  std::int32_t target;
  std::uint16_t site;
  std::uint16_t reason;
};

/// The arrays that follow a SavedFragment.
class Parts {
  template <class T>
  std::span<T> take(std::size_t count) {
    next_ += count * sizeof(T);
    return {pointer<T>(next_) - count, count};
  }
  Address next_;

 public:
  explicit Parts(const SavedFragment& saved)
      : next_{address_of(&saved + 1)},
        sources{take<SavedSource>(saved.sources)},
        blocks{take<SavedBlock>(saved.blocks)},
        exits{take<SavedExit>(saved.exits)},
        steps{take<RecoveryStep>(saved.steps)},
        relocations{take<Relocation>(saved.relocations)},
        code{take<std::uint8_t>(saved.code_size)} {}

  [[nodiscard]] Address end() const { return next_; }

  const std::span<SavedSource> sources;
  const std::span<SavedBlock> blocks;
  const std::span<SavedExit> exits;
  const std::span<RecoveryStep> steps;
  const std::span<Relocation> relocations;
  const std::span<std::uint8_t> code;
};

std::uint32_t offset_in(Range mapping, Address address) {
  return static_cast<std::uint32_t>(address - mapping.start);
}

SavedFragment describe(const CodeCache& cache, const NewCode& code, Range mapping) {
  SavedFragment saved{.pc = offset_in(mapping, cache.block(code.block).pc),
                      .has_entry = code.has_entry};
  if (code.code_size == 0) return saved;
  const Fragment& fragment = cache.fragments()[code.fragment];
  saved.sources = static_cast<std::uint8_t>(code.sources);
  saved.blocks = static_cast<std::uint8_t>(cache.end_of(fragment) - code.block);
  saved.exits = code.exits;
  saved.steps = static_cast<std::uint16_t>(cache.step_count(fragment));
  saved.relocations = static_cast<std::uint16_t>(code.relocation_count - saved.blocks);
  saved.code_size = code.code_size;
  saved.alignment = static_cast<std::uint8_t>(fragment.code % code_alignment);
  return saved;
}

void save_blocks_and_relocations(const Locked& lock, const NewCode& code, Range mapping,
                                 const Parts& parts) {
  SavedBlock* block = parts.blocks.data();
  Relocation* field = parts.relocations.data();
  BlockIndex index = code.block;
  for (const Relocation relocation : code.relocations()) {
    if (relocation.kind != Relocation::block) {
      *field++ = relocation;
      continue;
    }
    BlockEvents events{};
    hooks::on_block_saved(lock, index, events);
    *block = {.pc = offset_in(mapping, code_cache(lock).block(index++).pc), .code = relocation.end};
    __builtin_memcpy(block++->events, events.of, sizeof events.of);
  }
}

/// False if the fragment cannot be saved.
bool save_parts(const Locked& lock, const NewCode& code, Range mapping, const Parts& parts) {
  const CodeCache& cache = code_cache(lock);
  const Fragment& fragment = cache.fragments()[code.fragment];
  const CodeCache::Source* source = &cache.sources()[code.first_source];
  for (SavedSource& saved : parts.sources) {
    if (source->hash == 0 || source->start < mapping.start ||
        source->start + source->size > mapping.end)
      return false;
    saved = {source->hash, offset_in(mapping, source->start), source->size};
    ++source;
  }
  __builtin_memcpy(parts.code.data(), pointer<void>(cache.address(fragment.code)), code.code_size);
  std::uint32_t index = code.first_exit;
  for (SavedExit& saved : parts.exits) {
    const Exit& exit = cache.exit(index++);
    saved = {static_cast<std::int32_t>(exit.target - mapping.start),
             static_cast<std::uint16_t>(exit.site - fragment.code), exit.reason};
    if (mapping.start + static_cast<Address>(saved.target) != exit.target) return false;
    __builtin_memset(&parts.code[saved.site], 0, jump_operand_size);
  }
  save_blocks_and_relocations(lock, code, mapping, parts);
  __builtin_memcpy(parts.steps.data(), cache.steps(fragment), parts.steps.size_bytes());
  make_portable(parts.steps, mapping.start);
  return make_portable(parts.code.data(), parts.relocations,
                       {cache.address(fragment.code), mapping.start, code.block});
}

bool is_unchanged(const SavedSource& source, Range mapping) {
  const Address start = mapping.start + source.start;
  return start + source.size <= mapping.end &&
         hash_of_code(pointer<std::uint8_t>(start), source.size) == source.hash;
}

}  // namespace

std::uint32_t SavedFragment::size() const {
  const Word bytes = Parts{*this}.end() - address_of(this);
  return static_cast<std::uint32_t>((bytes + alignof(SavedFragment) - 1) & -alignof(SavedFragment));
}

bool Batch::add(const Locked& lock, const NewCode& code, Range mapping) {
  const SavedFragment description = describe(code_cache(lock), code, mapping);
  const std::uint32_t size = description.size();
  if (header_.size + size > sizeof *this) return size > sizeof contents_;
  const Address start = address_of(this) + header_.size;
  *pointer<Word>(start + size - sizeof(Word)) = 0;  // The padding.
  const SavedFragment& saved = *pointer<SavedFragment>(start) = description;
  if (code.code_size == 0 || save_parts(lock, code, mapping, Parts{saved})) header_.size += size;
  return true;
}

bool Batch::read(int file, Word offset, Word key) {
  const long size = sys(SYS_pread64, file, this, sizeof *this, offset);
  return size >= long{sizeof header_} && header_.key == key && header_.has_valid_size() &&
         header_.size <= size && header_.checksum == checksum();
}

/// Four independent sums keep the multiplier busy. Each step is a bijection, so damage that is
/// confined to one word always shows.
Word Batch::checksum() const {
  const auto mix = [](Word sum, Word word) {
    return std::rotl((sum ^ word) * 0x9e3779b97f4a7c15, 29);
  };
  Word sums[] = {1, 2, 3, 4};
  const Word* word = &header_.key;
  const Word* const end = &header_.checksum + header_.size / sizeof(Word);
  for (; end - word >= 4; word += 4) {
#pragma GCC unroll 4
    for (int lane = 0; lane < 4; ++lane) sums[lane] = mix(sums[lane], word[lane]);
  }
  for (; word != end; ++word) sums[0] = mix(sums[0], *word);
  return mix(mix(mix(mix(0, sums[0]), sums[1]), sums[2]), sums[3]);
}

void restore(const Locked& lock, const SavedFragment& saved, Range mapping) {
  const Parts parts{saved};
  for (const SavedSource& source : parts.sources) {
    if (!is_unchanged(source, mapping)) return;
  }
  CodeCache& cache = code_cache(lock);
  const BlockIndex first_block = cache.block_count();
  cache.align_next_fragment(code_alignment, saved.alignment);
  const Address code = cache.begin_fragment(/*is_hot=*/false);
  __builtin_memcpy(pointer<void>(code), parts.code.data(), saved.code_size);
  relocate(cache, parts.relocations, {code, mapping.start, first_block});
  relocate(parts.steps, mapping.start);
  cache.add_steps(parts.steps);
  for (const SavedBlock& block : parts.blocks) {
    BlockEvents events{};
    __builtin_memcpy(events.of, block.events, sizeof events.of);
    const BlockIndex index = cache.add_block(mapping.start + block.pc, code + block.code);
    hooks::on_block_restored(lock, index, events);
  }
  for (const SavedExit& exit : parts.exits) {
    cache.add_exit(static_cast<Exit::Reason>(exit.reason),
                   mapping.start + static_cast<Address>(exit.target), code + exit.site);
  }
  for (const SavedSource& source : parts.sources) {
    const Address start = mapping.start + source.start;
    cache.add_source({start, start + source.size}, source.hash);
  }
  cache.end_unlinked_fragment(code + saved.code_size);
  if (saved.has_entry) cache.add_entry(first_block, code);
}

}  // namespace perftally::translator
