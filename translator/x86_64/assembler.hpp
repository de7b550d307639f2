// Encodes the few x86-64 instructions that the translator emits itself. Only increment() changes
// the flags. An `offset` without a base register is relative to gs, that is, to the Thread.
#pragma once

#include "translator/core/thread.hpp"
#include "translator/x86_64/reuse/relocation.hpp"

namespace perftally::translator {

constexpr bool fits_32_bits(Word value) {
  return static_cast<std::int64_t>(value) == static_cast<std::int32_t>(value);
}

/// The offset from the Thread at which translated code spills a register.
constexpr Word spill_slot(Register name) { return THREAD_REGISTERS + sizeof(Word) * name; }

inline constexpr std::uint32_t jump_operand_size = 4;

/// The target of the jump whose operand lies at `site`.
inline Address jump_target(Address site) {
  std::int32_t offset = 0;
  __builtin_memcpy(&offset, pointer<void>(site), sizeof offset);
  return site + sizeof offset + static_cast<Address>(offset);
}

/// Retargets a jump with a single store, so that other threads can run it meanwhile.
inline void aim_jump(Address site, Address target) {
  const auto offset = static_cast<std::uint32_t>(target - site - 4);
  asm volatile("movl %1, (%0)" : : "r"(site), "r"(offset) : "memory");
}

class Assembler {
 public:
  explicit Assembler(Address start) : at_{pointer<std::uint8_t>(start)} {}

  [[nodiscard]] Address here() const { return address_of(at_); }

  template <class... Bytes>
  void bytes(Bytes... values) {
    ((*at_++ = static_cast<std::uint8_t>(values)), ...);
  }

  /// Copies up to 16 bytes. For speed, it always reads and writes 16.
  void copy(const std::uint8_t* from, std::size_t size) {
    __builtin_memcpy(at_, from, 16);
    at_ += size;
  }

  void dword(Word value) { append(static_cast<std::uint32_t>(value)); }

  /// Says that the last bytes are a field that would differ in another process.
  void relocate(Relocation::Kind kind) const { last_relocations.add(kind, here()); }

  /// The four bytes of an offset from the Thread.
  void thread_offset(Word offset) {
    dword(offset);
    if (offset >= THREAD_COUNTERS) relocate(Relocation::counter);
  }

  /// The four bytes that reach the program's `address` from rip. `rest` more bytes follow them.
  void displacement(Address address, unsigned rest = 0) {
    dword(address - here() - 4 - rest);
    relocate(Relocation::displacement);
  }

  /// `opcode reg, gs:[offset]`
  void on_thread(std::uint8_t opcode, unsigned reg, Word offset, bool wide = true) {
    bytes(0x65, (wide ? 0x48 : 0x40) | (reg >> 3) << 2, opcode, (reg & 7) << 3 | 4, 0x25);
    thread_offset(offset);
  }
  void load(Register to, Word offset, bool wide = true) { on_thread(0x8b, to, offset, wide); }
  void store(Word offset, Register from) { on_thread(0x89, from, offset); }
  /// Uses `add`, because on Intel `inc` on memory takes one more micro-op.
  void increment(Word offset, std::int64_t amount = 1) {
    const bool is_short = amount == static_cast<std::int8_t>(amount);
    on_thread(is_short ? 0x83 : 0x81, 0, offset);
    is_short ? bytes(amount) : dword(static_cast<Word>(amount));
  }

  void store_dword(Word offset, std::uint32_t value) {
    bytes(0x65, 0xc7, 0x04, 0x25);
    dword(offset);
    dword(value);
  }

  /// `opcode reg, gs:[by + offset]`
  void on_thread_by(std::uint8_t opcode, unsigned reg, Register by, Word offset) {
    bytes(0x65);
    at_base(opcode, reg, by, offset, true);
  }

  /// `lahf; seto al`
  void copy_flags_to_ax() { bytes(0x9f, 0x0f, 0x90, 0xc0); }
  /// `cmp al, -127; sahf`. The comparison overflows if al is 1.
  void copy_flags_from_ax() { bytes(0x3c, 0x81, 0x9e); }

  void swap_bytes(Register name) { bytes(0x48 | name >> 3, 0x0f, 0xc8 | (name & 7)); }

  /// Shifts rcx right by 56 bits, without changing a flag.
  void keep_top_byte_of_rcx() {
    swap_bytes(rcx);
    bytes(0x0f, 0xb6, 0xc9);  // movzx ecx, cl
  }

  /// `lea to, [from + by]`
  void offset(Register to, Register from, Word by) { at_base(0x8d, to, from, by, true); }

  /// The same in 32 bits, which clears the upper half of `to`.
  void offset_32(Register to, Register from, Word by) { at_base(0x8d, to, from, by, false); }

  /// Zero-extends the 1, 2 or 4 bytes at `[base + offset]`.
  void load_unsigned(Register to, Register base, Word offset, unsigned width) {
    if (width == 4) return at_base(0x8b, to, base, offset, false);
    bytes(0x40 | (to >> 3) << 2 | base >> 3, 0x0f, width == 1 ? 0xb6 : 0xb7);  // movzx
    operand(to, base, offset);
  }

  /// `cmp [base + offset], value`, which changes the flags.
  void compare(Register base, Word offset, Word value, bool wide) {
    at_base(0x81, 7, base, offset, wide);
    dword(value);
  }

  void move(Register to, Word value) {
    bytes(0x48 | to >> 3, 0xb8 | (to & 7));
    append(value);
  }

  /// `lea to, [to + other]`, where `to` is not rbp, rsp, r12 or r13.
  void add(Register to, Register other) {
    bytes(0x48 | (to >> 3) * 5 | (other >> 3) << 1, 0x8d, (to & 7) << 3 | 4,
          (other & 7) << 3 | (to & 7));
  }

  /// Emits a jump that can be retargeted while it runs, and returns the address of its operand. The
  /// operand must not cross a cache line. Prefixes do the padding, since a nop would stop the jump
  /// from fusing with a compare.
  template <class... Bytes>
  Address patchable(Bytes... opcode) {
    while ((here() + sizeof...(opcode)) % 64 > 60) bytes(0x2e);
    bytes(opcode...);
    dword(0);
    return here() - 4;
  }

  /// Emits a short forward jump. Pass the result to land() where the jump should arrive.
  Address skip(std::uint8_t opcode) {
    bytes(opcode, 0);
    return here();
  }
  void land(Address skipped) const {
    *pointer<std::uint8_t>(skipped - 1) = static_cast<std::uint8_t>(here() - skipped);
  }

  void jump_near(Address target) {
    bytes(0xe9);
    dword(target - here() - 4);
  }

  void jump_anywhere(Address target) {
    bytes(0xff, 0x25);
    // The program may have turned alignment checks on.
    const Address padding = -(here() + 4) % sizeof target;
    dword(padding);
    at_ += padding;
    append(target);
  }

 private:
  void at_base(std::uint8_t opcode, unsigned reg, Register base, Word offset, bool wide) {
    const unsigned rex = (wide ? 8U : 0U) | (reg >> 3) << 2 | unsigned{base} >> 3;
    if (rex != 0) bytes(0x40 | rex);
    bytes(opcode);
    operand(reg, base, offset);
  }

  void operand(unsigned reg, Register base, Word offset) {
    const bool is_short = offset + 128 < 256;
    bytes((is_short ? 0x40U : 0x80U) | (reg & 7) << 3 | (base & 7U));
    if ((base & 7) == rsp) bytes(0x24);
    is_short ? bytes(offset) : dword(offset);
  }

  template <class T>
  void append(T value) {
    __builtin_memcpy(at_, &value, sizeof value);
    at_ += sizeof value;
  }

  std::uint8_t* at_;
};

}  // namespace perftally::translator
