// Lists the fields of a fragment's code that would differ in another process, so that the fragment
// can be saved. Code that emits such a field in a first translation must call
// Assembler::relocate().
#pragma once

#include <span>

#include "translator/support/system.hpp"

namespace perftally::translator {

struct Relocation {
  enum Kind : std::uint8_t {
    counter,          ///< 4 bytes: the offset of the counter of one of the fragment's blocks.
    displacement,     ///< 4 bytes: an address of the program, relative to the field's end.
    literal,          ///< 4 bytes: the same for a literal that holds an address of the program.
    address,          ///< 8 bytes: an address of the program.
    negated_address,  ///< 8 bytes.
    block,            ///< No field: a block starts here.
  };
  /// The kinds before `block`.
  static constexpr unsigned portable_kinds = block;
  static constexpr unsigned most_code_bytes = (1 << 13) - 1;

  std::uint16_t end : 13;  ///< The offset in the fragment of the field's end.
  std::uint16_t kind : 3;
};

/// The relocations of the fragment that was last written. Guarded by the translator's lock.
class RelocationList {
 public:
  void start(Address code) {
    code_ = code;
    size_ = 0;
  }
  void add(Relocation::Kind kind, Address end) {
    list_[size_++ % capacity] = {static_cast<std::uint16_t>((end - code_) & 0x1fff),
                                 static_cast<std::uint16_t>(kind & 7)};
  }
  [[nodiscard]] bool is_complete() const { return size_ <= capacity; }
  [[nodiscard]] std::span<const Relocation> all() const { return {list_, size_}; }

 private:
  static constexpr std::uint32_t capacity = 512;

  Address code_ = 0;
  std::uint32_t size_ = 0;
  Relocation list_[capacity] = {};
};
[[gnu::visibility("hidden")]] inline constinit RelocationList last_relocations;

}  // namespace perftally::translator
