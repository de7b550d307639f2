// A decoded instruction of the program.
#pragma once

#include "translator/core/thread.hpp"

namespace perftally::translator {

/// One bit for each Event.
using Events = std::uint8_t;
constexpr Events bit(Event event) { return static_cast<Events>(1 << event); }

enum class InstructionKind : std::uint8_t {
  plain,
  breakpoint,  ///< int3, which may be a debugger's.
  trap,        ///< Like `plain`, but the bytes after it may well be data.
  conditional,
  loop,  ///< loop and jrcxz, which have only 8 bits of reach.
  jump,
  call,
  indirect_jump,
  indirect_call,
  ret,
  system_call,
  legacy_call,   ///< int 0x80
  read_counter,  ///< rdpmc, if `perftally run` emulates it.
  request,
  transaction,  ///< xbegin
  read_gs,
  write_gs,
  invalid,  ///< Faults on every CPU.
  odd,      ///< A CPU may run it, but we cannot translate it.
  cut_short,
};

constexpr bool is_indirect(InstructionKind kind) {
  return kind >= InstructionKind::indirect_jump && kind <= InstructionKind::ret;
}

/// Whether the instruction is not a branch, and a block can go on after it.
constexpr bool is_straight_line(InstructionKind kind) {
  using enum InstructionKind;
  return kind == plain || kind == read_gs || kind == write_gs;
}

/// The prefix that holds the X and B bits, which extend a memory operand's register numbers.
enum class Extension : std::uint8_t { none, rex, vex };

inline constexpr std::uint8_t ds_prefix = 0x3e;
inline constexpr std::uint8_t fs_prefix = 0x64;
inline constexpr std::uint8_t gs_prefix = 0x65;
inline constexpr std::uint8_t operand_size_prefix = 0x66;
inline constexpr std::uint8_t address_size_prefix = 0x67;

/// A memory operand that is read or written.
struct Access {
  // The values of `base` that are not a Register.
  static constexpr std::uint8_t by_modrm = no_register + 1;
  static constexpr std::uint8_t by_vector = no_register + 2;
  static constexpr std::uint8_t absolute = no_register + 3;

  std::uint16_t size;  ///< The bytes in one element. 0 if there is no such operand.
  std::uint8_t base;
  Segment segment : 2;
  bool only_stores : 1;

  bool operator==(const Access&) const = default;
};

/// The properties that depend only on an instruction's bytes up to ModRM. Many instructions share a
/// Shape, which is why the decoder can cache them.
struct Shape {
  InstructionKind kind;
  std::uint8_t length;
  std::uint8_t prefixes;        ///< The number of prefixes, including REX.
  std::uint8_t modrm;           ///< The offset of the ModRM byte, or 0.
  std::uint8_t immediate_size;  ///< The size of the immediates or branch offset at the end.
  Events events;                ///< Empty for a system call, which the translator counts itself.
  std::uint16_t registers;      ///< A bit for each register used, except in the ModRM address.
  Register overwrites;          ///< A register that is written without being read.
  Extension extension;
  std::uint8_t displacement_shift;  ///< EVEX shifts an 8-bit displacement left by this.
  bool overwrites_flags : 1;        ///< Writes all status flags, and reads none.
  bool reads_flags : 1;
  bool may_fault : 1;  ///< Valid only if the instruction overwrites a register or the flags.
  bool rip_relative : 1;
  bool uses_gs : 1;
  bool repeats : 1;
  bool loads_gs : 1;     ///< Loads a segment selector into gs.
  bool loads_flags : 1;  ///< popf
  Access accesses[2];

  bool operator==(const Shape&) const = default;
};

struct Instruction {
  static constexpr std::size_t longest = 15;

  Address pc;
  std::uint8_t bytes[16];
  Shape shape;
  bool starts_block;
  bool is_listed;  ///< In a hot trace: other code may enter the block that starts here.
  /// A branch whose target comes next in the trace. Only hot traces follow conditional and indirect
  /// branches, and must then leave if the branch goes elsewhere.
  bool followed;

  [[nodiscard]] Address next() const { return pc + shape.length; }

  [[nodiscard]] std::int64_t signed_at(unsigned offset, unsigned size) const {
    if (size == 1) return static_cast<std::int8_t>(bytes[offset]);
    std::int32_t value = 0;
    __builtin_memcpy(&value, bytes + offset, sizeof value);
    return value;
  }

  /// The target of a direct branch.
  [[nodiscard]] Address target() const {
    return next() + static_cast<Address>(
                        signed_at(shape.length - shape.immediate_size, shape.immediate_size));
  }

  /// The bytes that a return takes off the stack.
  [[nodiscard]] Word popped_bytes() const {
    const std::uint8_t* end = bytes + shape.length;
    return sizeof(Word) + (shape.immediate_size != 0 ? end[-2] + 256U * end[-1] : 0);
  }

  /// The condition code of a conditional jump, as `jcc` and `setcc` encode it.
  [[nodiscard]] unsigned condition() const {
    return bytes[shape.length - shape.immediate_size - 1] & 15U;
  }

  /// The address of a RIP-relative operand.
  [[nodiscard]] Address operand_address() const {
    return next() + static_cast<Address>(signed_at(shape.modrm + 1U, 4));
  }

  [[nodiscard]] bool has_prefix(std::uint8_t prefix) const {
    for (unsigned offset = 0; offset < shape.prefixes; ++offset) {
      if (bytes[offset] == prefix) return true;
    }
    return false;
  }

  /// The offset of the byte that `shape.extension` names.
  [[nodiscard]] unsigned extension_offset() const {
    return shape.extension == Extension::rex ? shape.prefixes - 1U : shape.prefixes + 1U;
  }

  [[nodiscard]] bool has_rex_w() const {
    return shape.extension == Extension::rex && (bytes[extension_offset()] & 8) != 0;
  }

  /// The X and B bits, in their positions in a REX prefix.
  [[nodiscard]] std::uint8_t extension_bits() const {
    if (shape.extension == Extension::none) return 0;
    const unsigned byte = bytes[extension_offset()];
    return static_cast<std::uint8_t>((shape.extension == Extension::rex ? byte : ~byte >> 5) & 3);
  }
};

}  // namespace perftally::translator
