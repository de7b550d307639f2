#include "translator/core/reuse/batch.hpp"

#include <algorithm>
#include <bit>

#include "translator/core/hooks.hpp"
#include "translator/core/stale_code.hpp"
#include "translator/x86_64/emitter.hpp"

namespace perftally::translator {
namespace {

bool is_unchanged(std::span<const SavedSource> sources, Range mapping) {
  for (const SavedSource& source : sources)
    __builtin_prefetch(pointer<void>(mapping.start + source.start));
  return std::ranges::all_of(sources, [mapping](const SavedSource& source) {
    const Address start = mapping.start + source.start;
    return start + source.size <= mapping.end &&
           hash_of_code(pointer<std::uint8_t>(start), source.size) == source.hash;
  });
}

bool has_all(const CodeCache& cache, const Batch::Contents& saved, Address mapping) {
  return std::ranges::all_of(saved.fragments, [&](const SavedFragment& fragment) {
    return cache.find(mapping + saved.blocks[fragment.first_block].pc) != 0;
  });
}

void add_fragments(const Locked& lock, const Batch::Contents& saved, Address mapping) {
  CodeCache& cache = code_cache(lock);
  const BlockIndex first_block = cache.block_count();
  const auto first_fragment = static_cast<std::uint32_t>(cache.fragments().size());
  const Address code = cache.add_code(saved.code, code_alignment);
  for (unsigned kind = 0; kind < Relocation::portable_kinds; ++kind) {
    relocate(cache, static_cast<Relocation::Kind>(kind), saved.relocations[kind],
             {code, mapping, first_block});
  }
  add_to_words(address_of(saved.steps.data()), saved.step_addresses, mapping);
  const std::uint32_t first_step = cache.add_steps(saved.steps);
  for (const SavedFragment& fragment : saved.fragments) {
    cache.add_fragment(code + fragment.code, first_step + fragment.first_step,
                       first_block + fragment.first_block);
  }
  hooks::on_blocks_restored(lock, first_block, saved.events);
  for (const SavedBlock& block : saved.blocks) {
    const BlockIndex index = cache.add_block(mapping + block.pc, code + block.code);
    if (block.entry != 0) cache.add_entry(index, code + block.entry - 1);
  }
  for (const SavedExit& exit : saved.exits) {
    cache.add_exit(static_cast<Exit::Reason>(exit.reason),
                   mapping + static_cast<Address>(exit.target), code + exit.site);
  }
  for (const SavedSource& source : saved.sources) {
    const Address start = mapping + source.start;
    cache.add_source({start, start + source.size}, source.hash, first_fragment + source.fragment);
  }
}

}  // namespace

Batch::Contents Batch::contents() {
  Contents contents;
  const std::uint16_t* length = lengths_;
  Address next = address_of(bytes_);
  contents.for_each([&]<class T>(std::span<T>& array) {
    array = {pointer<T>(next), *length++};
    next += array.size_bytes();
  });
  return contents;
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
  const Word* const end = pointer<Word>(address_of(this) + (header_.size & -sizeof(Word)));
  for (; end - word >= 4; word += 4) {
#pragma GCC unroll 4
    for (int lane = 0; lane < 4; ++lane) sums[lane] = mix(sums[lane], word[lane]);
  }
  for (; word != end; ++word) sums[0] = mix(sums[0], *word);
  return mix(mix(mix(mix(0, sums[0]), sums[1]), sums[2]), sums[3]);
}

void restore(const Locked& lock, const Batch::Contents& saved, Range mapping) {
  CodeCache& cache = code_cache(lock);
  const std::size_t most_items =
      std::max({saved.blocks.size(), saved.exits.size(), saved.sources.size(),
                saved.relocations[Relocation::literal].size()});
  if (!has_all(cache, saved, mapping.start) && is_unchanged(saved.sources, mapping) &&
      cache.has_room(static_cast<std::uint32_t>(most_items)))
    add_fragments(lock, saved, mapping.start);
  for (const std::uint32_t pc : saved.late_entries) {
    const BlockIndex block = cache.find(mapping.start + pc);
    if (block != 0 && cache.block(block).entry == 0 && cache.has_room()) emit_entry(lock, block);
  }
}

}  // namespace perftally::translator
