#include "translator/core/reuse/batch_builder.hpp"

#include "translator/core/hooks.hpp"

namespace perftally::translator {
namespace {

constexpr std::uint16_t short_of(Word value) { return static_cast<std::uint16_t>(value); }

/// No less than the room that the fragment takes in a batch.
std::size_t most_bytes_of(const CodeCache& cache, const NewCode& code) {
  if (code.code_size == 0) return sizeof(std::uint32_t);
  const Fragment& fragment = cache.fragments()[code.fragment];
  return sizeof(SavedFragment) + code_alignment + code.code_size +
         (cache.end_of(fragment) - code.block) * (sizeof(SavedBlock) + sizeof(BlockEvents)) +
         cache.step_count(fragment) * (sizeof(RecoveryStep) + 1) +
         code.sources * sizeof(SavedSource) + code.exits * sizeof(SavedExit) +
         code.relocation_count * sizeof(std::uint16_t);
}

}  // namespace

bool BatchBuilder::add(const Locked& lock, const NewCode& code, Range mapping) {
  const CodeCache& cache = code_cache(lock);
  if (bytes_ + most_bytes_of(cache, code) > Batch::capacity) return is_empty();
  std::uint16_t sizes[Batch::Contents::count];
  std::uint16_t* size = sizes;
  arrays_.for_each([&size](const auto& list) { *size++ = list.size(); });
  if (code.code_size == 0) {
    arrays_.late_entries.add(
        static_cast<std::uint32_t>(cache.block(code.block).pc - mapping.start));
  } else if (!add_fragment(cache, code, mapping)) {
    size = sizes;
    arrays_.for_each([&size](auto& list) { list.truncate(*size++); });
  }
  bytes_ = 0;
  arrays_.for_each([this](const auto& list) { bytes_ += list.size_bytes(); });
  return true;
}

void BatchBuilder::move_to(Batch& batch, Word key, std::uint32_t follows) {
  batch.pack(key, follows, arrays_);
  arrays_.for_each([](auto& list) { list.truncate(0); });
  bytes_ = 0;
}

bool BatchBuilder::add_fragment(const CodeCache& cache, const NewCode& code, Range mapping) {
  if (!add_sources(cache, code, mapping)) return false;
  const Fragment& fragment = cache.fragments()[code.fragment];
  static constexpr std::uint8_t padding[code_alignment] = {};
  arrays_.code.add(padding, (fragment.code - arrays_.code.size()) % code_alignment);
  const std::uint16_t start = arrays_.code.size();
  arrays_.fragments.add({start, arrays_.steps.size(), arrays_.blocks.size()});
  add_steps(cache, fragment, mapping.start);
  return add_code(cache, code, mapping.start);
}

bool BatchBuilder::add_sources(const CodeCache& cache, const NewCode& code, Range mapping) {
  for (const CodeCache::Source& source : cache.sources().subspan(code.first_source, code.sources)) {
    const bool was_dropped = source.hash == 0;
    if (was_dropped || source.start < mapping.start || source.start + source.size > mapping.end)
      return false;
    arrays_.sources.add({source.hash, static_cast<std::uint32_t>(source.start - mapping.start),
                         short_of(source.size), arrays_.fragments.size()});
  }
  return true;
}

void BatchBuilder::add_steps(const CodeCache& cache, const Fragment& fragment, Address mapping) {
  const std::uint32_t count = cache.step_count(fragment);
  const std::uint16_t first = arrays_.step_addresses.size();
  const RecoveryStep* step = arrays_.steps.add(cache.steps(fragment), count);
  const Address base = address_of(arrays_.steps.data());
  for (const RecoveryStep* const end = step + count; step != end; ++step) {
    if (step->effect != RecoveryStep::goes_to) continue;
    step += sizeof(Address) / sizeof(RecoveryStep);
    arrays_.step_addresses.add(short_of(address_of(step + 1) - base));
  }
  const std::span all{arrays_.step_addresses.data(), arrays_.step_addresses.size()};
  add_to_words(base, all.subspan(first), -mapping);
}

/// Also adds the blocks and the exits, which lie at offsets in the code.
bool BatchBuilder::add_code(const CodeCache& cache, const NewCode& code, Address mapping) {
  const std::uint32_t offset = cache.fragments()[code.fragment].code;
  const Word start = arrays_.code.size();
  const Placement from{cache.address(offset), mapping,
                       BlockIndex{code.block} - arrays_.blocks.size()};
  std::uint8_t* const copy = arrays_.code.add(pointer<std::uint8_t>(from.code), code.code_size);
  BlockIndex block = code.block;
  for (const Relocation field : code.relocations()) {
    if (!make_portable(copy, field, from)) return false;
    if (field.kind < Relocation::portable_kinds)
      arrays_.relocations[field.kind].add(short_of(start + field.end));
    if (field.kind != Relocation::block) continue;
    const bool has_entry = code.has_entry && block == code.block;
    arrays_.events.add(hooks::events_of_block(block));
    arrays_.blocks.add({static_cast<std::uint32_t>(cache.block(block++).pc - mapping),
                        short_of(start + field.end), short_of(has_entry ? start + 1 : 0)});
  }
  for (std::uint32_t index = 0; index < code.exits; ++index) {
    const Exit& exit = cache.exit(code.first_exit + index);
    if (!fits_32_bits(exit.target - mapping)) return false;
    arrays_.exits.add({static_cast<std::int32_t>(exit.target - mapping),
                       short_of(start + exit.site - offset), exit.reason});
  }
  return true;
}

}  // namespace perftally::translator
