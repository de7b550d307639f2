// The contents of a batch of saved translations (see abi/saved_code.hpp), and their way back into
// the code cache.
//
// A batch has one array for each kind of item, for all of its fragments together. Restoring then
// takes a few long loops, where short ones for each fragment would mostly be mispredicted.
#pragma once

#include "translator/abi/saved_code.hpp"
#include "translator/core/code_cache.hpp"
#include "translator/x86_64/reuse/portable_code.hpp"

namespace perftally::translator {

// Addresses of the program are offsets in its mapping. Other numbers count from the batch's start.

struct SavedSource {
  Word hash;
  std::uint32_t start;
  std::uint16_t size;
  std::uint16_t fragment;
};

struct SavedBlock {
  std::uint32_t pc;
  std::uint16_t code;
  std::uint16_t entry;  ///< Where its entry starts, plus 1. 0 if it has none.
};

struct SavedExit {
  std::int32_t target;
  std::uint16_t site;
  std::uint16_t reason;
};

struct SavedFragment {
  std::uint16_t code;
  std::uint16_t first_step;
  std::uint16_t first_block;
};

/// `Array` is a span, or a container while the batch is being built.
template <template <class> class Array>
struct BatchArrays {
  static constexpr std::size_t count = 9 + Relocation::portable_kinds;

  Array<SavedSource> sources;
  Array<BlockEvents> events;
  Array<SavedBlock> blocks;
  Array<SavedExit> exits;
  Array<std::uint32_t> late_entries;  ///< The blocks, of any batch, that got an entry afterwards.
  Array<RecoveryStep> steps;
  Array<SavedFragment> fragments;
  Array<std::uint16_t> step_addresses;  ///< The end of each operand in `steps` that is an address.
  Array<std::uint16_t> relocations[Relocation::portable_kinds];  ///< The end of each field.
  Array<std::uint8_t> code;

  /// Visits the arrays in their order in the batch, which keeps each one aligned.
  template <class Visitor>
  void for_each(Visitor visit) {
    visit(sources), visit(events), visit(blocks), visit(exits), visit(late_entries), visit(steps);
    visit(fragments), visit(step_addresses);
    for (auto& fields : relocations) visit(fields);
    visit(code);
  }
};

class Batch {
  template <class T>
  using Span = std::span<T>;

 public:
  using Contents = BatchArrays<Span>;
  /// The bytes that the arrays may take together.
  static constexpr std::size_t capacity =
      BatchHeader::most_bytes - sizeof(BatchHeader) - 16 * sizeof(std::uint16_t);

  [[nodiscard]] std::uint32_t size() const { return header_.size; }
  [[nodiscard]] Word key() const { return header_.key; }
  [[nodiscard]] Contents contents();

  /// Fills the batch with copies of `arrays`.
  template <class Arrays>
  void pack(Word key, std::uint32_t follows, Arrays& arrays) {
    std::uint16_t* length = lengths_;
    std::uint8_t* end = bytes_;
    arrays.for_each([&](const auto& array) {
      *length++ = static_cast<std::uint16_t>(array.size());
      __builtin_memcpy(end, array.data(), array.size_bytes());
      end += array.size_bytes();
    });
    while (address_of(end) % sizeof(Word) != 0) *end++ = 0;
    header_ = {0, key, static_cast<std::uint32_t>(address_of(end) - address_of(this)), follows};
    header_.checksum = checksum();
  }

  /// False unless the file holds an intact batch with this key at `offset`.
  bool read(int file, Word offset, Word key);

 private:
  [[nodiscard]] Word checksum() const;

  BatchHeader header_;
  std::uint16_t lengths_[16];
  std::uint8_t bytes_[capacity];
  static_assert(Contents::count <= 16);
};

/// Adds a batch's fragments to the code cache, unless it has them all, or the program's bytes are
/// not those from which they were translated. They must not run before their exits are linked.
void restore(const Locked& lock, const Batch::Contents& saved, Range mapping);

}  // namespace perftally::translator
