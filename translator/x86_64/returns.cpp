#include "translator/x86_64/returns.hpp"

namespace perftally::translator {
namespace {

constexpr Address restore_size = 5;

/// Our `ret` left a pad's address below the stack pointer. Put the program's return address back
/// there, since a program may read uninitialised stack.
void restore_stack_slot(Assembler& code) {
  code.bytes(0x4c, 0x89, 0x5c, 0x24, 0xf8);  // mov [rsp - 8], r11
}

}  // namespace

void write_default_return_pad(CodeCache& cache) {
  FragmentWriter code{cache};
  code.assume_spilled(rcx, r11);
  code.mark(RecoveryStep::goes_to_r11);
  restore_stack_slot(code);
  cache.branch_table().write_jump(code);
  code.finish();
}

Address write_call(FragmentWriter& code, const Instruction& call) {
  const std::uint8_t spilled = code.spilled();
  code.bytes(0xe8);
  code.dword(0);
  const Address site = code.here() - 4;
  code.complete(call, RecoveryStep::goes_to_r11);

  code.assume_spilled(rcx, r11);
  restore_stack_slot(code);
  BranchTable::write_difference(code, call.next());
  const Address matches = code.skip(0xe3);  // jrcxz
  code.jump_near(code.cache().first_fragment() + restore_size);
  code.undo_completion(call);

  aim_jump(site, code.here());
  code.set_spilled(spilled | RecoveryStep::extra_word);
  code.on_thread(0x8f, 0, THREAD_RETURNS + sizeof(Address) * (call.next() & 0xff), false);  // pop
  code.mark();
  code.set_spilled(spilled);
  push_return_address(code, call);
  return matches;
}

void write_return_point(FragmentWriter& code, const Instruction& call, Address pad) {
  code.arrive(call.next());
  code.land(pad);
  code.assume_spilled(rcx, r11);
  code.unspill(rcx, r11);
}

void write_return(FragmentWriter& code) {
  code.bytes(0x41, 0x0f, 0xb6, 0xcb);  // movzx ecx, r11b
  code.bytes(0x65, 0xff, 0x34, 0xcd);  // push gs:[returns + 8 * rcx]
  code.dword(THREAD_RETURNS);
  code.mark();
  code.set_spilled(code.spilled() | RecoveryStep::extra_word);
  code.bytes(0xc3);
}

/// Uses a single store, because two halves could not be forwarded to the load of the return.
void push_return_address(FragmentWriter& code, const Instruction& call) {
  if (fits_32_bits(call.next())) {
    code.bytes(0x68);
    code.dword(call.next());
  } else {
    code.bytes(0xff, 0x35);
    code.dword(code.cache().add_literal(call.next()) - code.here() - 4);
  }
}

void clear_return_cache(const CodeCache& cache, Thread& thread) {
  for (Address& pad : thread.returns) {
    __atomic_store_n(&pad, cache.first_fragment(), __ATOMIC_RELAXED);
  }
}

}  // namespace perftally::translator
