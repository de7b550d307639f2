// The contents of a batch of saved translations (see abi/saved_code.hpp), and their way out of the
// code cache and back into it.
#pragma once

#include "translator/abi/saved_code.hpp"
#include "translator/core/code_cache.hpp"

namespace perftally::translator {

/// A fragment or an entry that has yet to be saved. Its Relocations follow it in memory.
struct NewCode {
  std::uint32_t block : 20;  ///< The fragment's first block, or the block that has the entry.
  std::uint32_t module : 10;
  bool has_entry : 1;
  std::uint32_t first_exit;
  std::uint32_t first_source;
  std::uint32_t fragment;
  std::uint16_t code_size;  ///< 0 for an entry.
  std::uint16_t exits;
  std::uint16_t sources;
  std::uint16_t relocation_count;

  [[nodiscard]] std::span<const Relocation> relocations() const {
    return {pointer<Relocation>(address_of(this + 1)), relocation_count};
  }
  [[nodiscard]] Address end() const {
    return address_of(this + 1) + (relocation_count + 1U) / 2 * 2 * sizeof(Relocation);
  }
};

/// A fragment in a batch. The arrays that it counts follow it, in this order. Addresses of the
/// program are offsets in the mapping.
struct alignas(8) SavedFragment {
  std::uint32_t pc;
  std::uint8_t sources;
  std::uint8_t blocks;
  std::uint16_t exits;
  std::uint16_t steps;
  std::uint16_t relocations;
  std::uint16_t code_size;  ///< 0 if this only asks for an entry to the block at `pc`.
  std::uint8_t alignment;   ///< The code's address modulo `code_alignment`.
  bool has_entry;

  /// In bytes, with the arrays.
  [[nodiscard]] std::uint32_t size() const;
};

class Batch {
 public:
  void clear(Word key, std::uint32_t follows) { header_ = {0, key, sizeof header_, follows}; }
  [[nodiscard]] bool is_empty() const { return header_.size == sizeof header_; }
  [[nodiscard]] std::uint32_t size() const { return header_.size; }
  [[nodiscard]] Word key() const { return header_.key; }

  /// False if there is no room. Leaves out code that cannot be saved.
  bool add(const Locked& lock, const NewCode& code, Range mapping);
  /// Sets the checksum. Call it after the last add().
  void seal() { header_.checksum = checksum(); }

  /// False unless the file holds an intact batch with this key at `offset`.
  bool read(int file, Word offset, Word key);

  template <class Visitor>
  void for_each_fragment(Visitor visit) const {
    for (Address at = address_of(contents_); at < address_of(this) + header_.size;) {
      const auto& fragment = *pointer<const SavedFragment>(at);
      visit(fragment);
      at += fragment.size();
    }
  }

 private:
  [[nodiscard]] Word checksum() const;

  BatchHeader header_;
  std::uint8_t contents_[BatchHeader::most_bytes - sizeof(BatchHeader)];
};

/// Adds the fragment to the code cache, unless the program's bytes are no longer those from which
/// it was translated. It must not run before CodeCache::link_exits_from().
void restore(const Locked& lock, const SavedFragment& saved, Range mapping);

}  // namespace perftally::translator
