// Encodes the stores to the logs of logs.hpp. None of this code changes the flags.
#pragma once

#include "translator/x86_64/assembler.hpp"
#include "translator/x86_64/instrumentation/cpu_features.hpp"
#include "translator/x86_64/instrumentation/logs.hpp"

namespace perftally::translator {

/// A place in a log: `gs:[base + offset]` or `gs:[base + base + offset]`, in 32-bit arithmetic.
struct LogPlace {
  Register base;  ///< Not rsp or r12.
  bool doubled;
  Word offset;

  static LogPlace access(Word offset) { return {r10, true, offset}; }
  // For these two, `cursor` was set by LogWriter::load_branch_cursor().
  static LogPlace branch(Register cursor, Word offset) { return {cursor, false, offset}; }
  static LogPlace branch_tag(Register cursor, Word offset) {
    return {cursor, true, Log::branch_tag(offset)};
  }

  LogPlace operator+(Word more) const { return {base, doubled, offset + more}; }
};

class LogWriter {
 public:
  explicit LogWriter(Assembler& code) : code_{code} {}

  void store(LogPlace to, Register from, bool wide = true) { encode(0x89, from, to, wide); }
  void store_byte(LogPlace to, unsigned value) {
    encode(0xc6, 0, to, false);
    code_.bytes(value);
  }
  /// If `wide`, the 32-bit value is sign-extended to eight bytes.
  void store_constant(LogPlace to, Word value, bool wide = false) {
    encode(0xc7, 0, to, wide);
    code_.dword(value);
  }
  /// Stores eight bytes in two halves, which needs no register.
  void store_halves(LogPlace to, Word value) {
    store_constant(to, value);
    store_constant(to + 4, value >> 32);
  }

  /// Puts Cursors::branches() in the low half of `to`.
  void load_branch_cursor(Register to) {
    if (cpu_features.bmi2) {  // rorx to, r10, branch_shift
      code_.bytes(0xc4, to >= r8 ? 0x43 : 0xc3, 0xfb, 0xf0, 0xc2 | (to & 7) << 3,
                  Cursors::branch_shift);
      return;
    }
    static_assert(Cursors::branch_shift == 32 - 3);
    code_.bytes(0x4a | (to >> 3) << 2, 0x8d, (to & 7) << 3 | 4, 0xd5);  // lea to, [8 * r10]
    code_.dword(0);
    code_.store(Log::scratch, to);
    code_.load(to, Log::scratch + 4, /*wide=*/false);
  }

  /// Makes rcx zero if both logs have room.
  void test_for_room() {
    if (cpu_features.bmi2) {
      code_.bytes(0x65, 0xc4, 0xe2, 0xaa, 0xf5, 0x0c, 0x25);  // pext rcx, r10, gs:[full_mask]
      return code_.dword(Log::full_mask);
    }
    code_.bytes(0x43, 0x8d, 0x8c, 0x12);  // lea ecx, [r10 + r10 + ...]: 2^24 or more if full
    code_.dword((1 << 24) - Log::accesses - Log::access_size);
    keep_top_byte_of_ecx();
    const Address accesses_have_room = code_.skip(0xe3);  // jrcxz
    const Address is_full = code_.skip(0xeb);
    code_.land(accesses_have_room);
    load_branch_cursor(rcx);
    code_.offset_32(rcx, rcx, Log::branch_size - Log::branches);
    keep_top_byte_of_ecx();
    code_.land(is_full);
  }

 private:
  void keep_top_byte_of_ecx() {
    code_.bytes(0x0f, 0xc9);        // bswap ecx
    code_.bytes(0x0f, 0xb6, 0xc9);  // movzx ecx, cl
  }

  void encode(std::uint8_t opcode, unsigned reg, LogPlace place, bool wide) {
    const unsigned high = place.base >= r8 ? (place.doubled ? 3U : 1U) : 0U;
    code_.bytes(0x65, 0x67, 0x40U | (wide ? 8U : 0U) | (reg >> 3) << 2 | high, opcode);
    const bool is_short = place.offset + 128 < 256;
    const unsigned base = place.base & 7U;
    code_.bytes((is_short ? 0x40U : 0x80U) | (reg & 7) << 3 | (place.doubled ? 4U : base));
    if (place.doubled) code_.bytes(base << 3 | base);
    is_short ? code_.bytes(place.offset) : code_.dword(place.offset);
  }

  Assembler& code_;
};

}  // namespace perftally::translator
