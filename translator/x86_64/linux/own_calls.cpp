// Finds the `syscall` instructions in code that has not run yet.

#include <algorithm>
#include <optional>

#include "translator/linux/native_calls.hpp"
#include "translator/x86_64/decoding/decoder.hpp"
#include "translator/x86_64/linux/syscall_bytes.hpp"

namespace perftally::translator {
namespace {

constexpr int any_call = -1;

/// What eax holds after the instruction, if it held `number` before.
int number_after(const Instruction& instruction, int number) {
  const Shape& shape = instruction.shape;
  const std::uint8_t* bytes = instruction.bytes;
  if (bytes[0] == 0xb8) return static_cast<int>(instruction.signed_at(1, 4));  // mov eax, N
  if (bytes[0] == 0x48 && bytes[1] == 0xc7 && bytes[2] == 0xc0)                // mov rax, N
    return static_cast<int>(instruction.signed_at(3, 4));
  if (bytes[0] == 0x31 && bytes[1] == 0xc0) return 0;  // xor eax, eax
  const bool goes_on =
      shape.kind == InstructionKind::plain || shape.kind == InstructionKind::conditional;
  return goes_on && (shape.registers & set_with(rax)) == 0 ? number : any_call;
}

/// The number of the call at `site`. Empty if those bytes are only part of another instruction.
/// Decoding from an arbitrary `start` falls into step within a few instructions.
std::optional<int> call_at(const Locked& lock, Address start, Address site) {
  int number = any_call;
  Instruction instruction{.pc = start};
  for (; instruction.pc < site; instruction.pc = instruction.next()) {
    const Word size = std::min<Word>(site + syscall_length - instruction.pc, Instruction::longest);
    __builtin_memcpy(instruction.bytes, pointer<void>(instruction.pc), size);
    decode(lock, instruction, size);
    if (instruction.shape.kind == InstructionKind::cut_short) return {};
    number = number_after(instruction, number);
  }
  return instruction.pc == site ? std::optional{number} : std::nullopt;
}

}  // namespace

OwnCalls own_calls_in(const Locked& lock, Range text) {
  constexpr Address run_up = 96;
  OwnCalls found{};
  for_each_syscall_bytes(text, [&](Address at) {
    const std::optional<int> number = call_at(lock, at - std::min(run_up, at - text.start), at);
    if (!number) return;
    found.sets_handlers |= *number == any_call || *number == SYS_rt_sigaction;
    found.changes_code |= *number == any_call || (*number != SYS_rt_sigaction &&
                                                  std::ranges::count(hooked_calls, *number) != 0);
  });
  return found;
}

}  // namespace perftally::translator
