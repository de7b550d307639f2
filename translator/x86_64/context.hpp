// The program's registers. Code outside x86_64/ uses the accessors, and never names a register.
#pragma once

#include "translator/support/system.hpp"

namespace perftally::translator {

/// Numbered as instructions encode them.
// clang-format off
enum Register : std::uint8_t {
  rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15, no_register
};
// clang-format on

/// One bit for each Register.
using RegisterSet = unsigned;
constexpr RegisterSet set_with(auto... names) { return (... | (1U << names)); }

/// The segment register whose base is added to an address.
enum Segment : std::uint8_t { flat, fs, gs };

inline constexpr Word trap_flag = 0x100;
inline constexpr Word direction_flag = 0x400;
inline constexpr Word status_flags = 0x8d5;
inline constexpr Address syscall_length = 2;
inline constexpr Address red_zone = 128;
/// The kernel emulates calls to this page, and returns from them without the translator.
inline constexpr Address vsyscall_page = 0xffffffffff600000;

/// The general registers of one thread. Code that uses vector registers saves them itself.
struct Context {
  Word registers[16];
  Address pc;
  Word flags;

  void copy_from(const Context& other);

  Address& stack_pointer() { return registers[rsp]; }
  [[nodiscard]] Address stack_pointer() const { return registers[rsp]; }
  [[nodiscard]] Address frame_pointer() const { return registers[rbp]; }
  // These two are valid at the entry of a function.
  [[nodiscard]] Word first_argument() const { return registers[rdi]; }
  [[nodiscard]] Address return_address() const { return *pointer<Address>(registers[rsp]); }

  [[nodiscard]] int system_call_number() const { return static_cast<int>(registers[rax]); }
  Word& system_call_argument(int index) { return registers[argument_registers[index]]; }
  [[nodiscard]] Word system_call_argument(int index) const {
    return registers[argument_registers[index]];
  }
  /// Also overwrites rcx and r11, as the `syscall` instruction does.
  void set_system_call_result(long result) {
    registers[rax] = static_cast<Word>(result);
    registers[rcx] = pc;
    registers[r11] = flags;
  }

 private:
  static constexpr Register argument_registers[] = {rdi, rsi, rdx, r10, r8, r9};
};

/// Faster than the `rep movs` that the compiler would choose.
inline void copy_registers(const Word (&from)[16], Word (&to)[16]) {
#pragma GCC unroll 16
  for (unsigned name = rax; name <= r15; ++name) to[name] = opaque(from[name]);
}

inline void Context::copy_from(const Context& other) {
  copy_registers(other.registers, registers);
  pc = other.pc;
  flags = other.flags;
}

/// The part of a Thread that only x86_64/ looks at.
struct CpuState {
  Address program_gs;  ///< The base that the program believes gs to have. The real gs is ours.
};

/// A branch to a non-canonical address faults at the branch, not at its target.
constexpr bool is_canonical(Address address) { return (address + (Address{1} << 47)) >> 48 == 0; }

/// Adds in one instruction, so that a signal cannot come between the load and the store.
inline void add_uninterrupted(Word& counter, std::int64_t change) {
  asm volatile("addq %1, %0" : "+m"(counter) : "r"(change));
}

/// A clock that needs no system call. It ticks a few times in a nanosecond.
inline Word read_ticks() { return __builtin_ia32_rdtsc(); }

/// Tells the CPU that the caller is in a spin loop.
inline void relax_cpu() { __builtin_ia32_pause(); }

}  // namespace perftally::translator
