// Searches code for the bytes of a `syscall` instruction.
#pragma once

#include "translator/support/range_set.hpp"
#include "translator/x86_64/context.hpp"

namespace perftally::translator {

/// Calls `visit` with the address of each match, which may be only part of another instruction.
template <class Visitor>
void for_each_syscall_bytes(Range text, Visitor visit) {
  constexpr std::uint16_t syscall = 0x050f;
  for (Address at = text.start; at + syscall_length <= text.end; ++at) {
    std::uint16_t pair = 0;
    __builtin_memcpy(&pair, pointer<void>(at), sizeof pair);
    if (pair == syscall) visit(at);
  }
}

}  // namespace perftally::translator
