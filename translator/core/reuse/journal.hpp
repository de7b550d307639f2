// The list of a process's translations that have yet to be saved. It holds only what the code cache
// itself does not keep.
#pragma once

#include <bitset>

#include "translator/core/code_cache.hpp"
#include "translator/x86_64/reuse/relocation.hpp"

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
    return address_of(this + 1) + (Word{relocation_count} + 1) / 2 * 2 * sizeof(Relocation);
  }
};

/// Starts out as zeros.
class Journal {
 public:
  [[nodiscard]] std::uint32_t count() const { return count_; }
  [[nodiscard]] Word bytes() const { return used_; }
  void clear() { used_ = count_ = 0; }

  /// Does nothing if the journal is full.
  void add(NewCode code, std::span<const Relocation> relocations) {
    if (used_ + sizeof code + relocations.size_bytes() + sizeof(Relocation) > sizeof bytes_) return;
    code.relocation_count = static_cast<std::uint16_t>(relocations.size());
    NewCode& added = *pointer<NewCode>(address_of(bytes_) + used_) = code;
    auto* copy = pointer<Relocation>(address_of(&added + 1));
    for (const Relocation relocation : relocations) *copy++ = relocation;
    used_ = added.end() - address_of(bytes_);
    ++count_;
  }

  /// Leaves out the block's fragment, or else its entry, because another process has saved it.
  void cross_out(BlockIndex block, bool is_entry) { crossed_out_[bit_of(block, is_entry)] = true; }

  template <class Visitor>
  void for_each(Visitor visit) const {
    for (Address at = address_of(bytes_); at != address_of(bytes_) + used_;) {
      const NewCode& code = *pointer<NewCode>(at);
      at = code.end();
      if (!crossed_out_[bit_of(code.block, code.code_size == 0)]) visit(code);
    }
  }

 private:
  static std::size_t bit_of(BlockIndex block, bool is_entry) {
    return std::size_t{2} * block + (is_entry ? 1 : 0);
  }

  Word used_;
  std::uint32_t count_;
  std::uint8_t bytes_[8 << 20];
  std::bitset<std::size_t{2} * slot_count> crossed_out_;
};

}  // namespace perftally::translator
