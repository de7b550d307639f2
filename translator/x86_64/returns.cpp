#include "translator/x86_64/returns.hpp"

namespace perftally::translator {
namespace {

constexpr Address mending_size = 5;

/// Our `ret` went through the slot, and a program may come across what was left in it.
void mend_stack(Assembler& code) {
  code.bytes(0x4c, 0x89, 0x5c, 0x24, 0xf8);  // mov [rsp - 8], r11
}

}  // namespace

void write_default_landing(CodeCache& cache) {
  FragmentWriter code{cache};
  code.assume_spilled(rcx, r11);
  code.mark(RecoveryStep::goes_to_r11);
  mend_stack(code);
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
  mend_stack(code);
  BranchTable::write_difference(code, call.next());
  const Address meant = code.skip(0xe3);  // jrcxz
  code.jump_near(code.cache().first_fragment() + mending_size);
  code.take_back(call);

  aim_jump(site, code.here());
  code.assume_only(spilled | RecoveryStep::extra_word);
  code.on_thread(0x8f, 0, THREAD_RETURNS + sizeof(Address) * (call.next() & 0xff), false);  // pop
  code.mark();
  code.assume_only(spilled);
  push_return_address(code, call);
  return meant;
}

void write_return_point(FragmentWriter& code, const Instruction& call, Address landing) {
  code.arrive(call.next());
  code.land(landing);
  code.assume_spilled(rcx, r11);
  code.unspill(rcx, r11);
}

void write_return(FragmentWriter& code) {
  code.bytes(0x41, 0x0f, 0xb6, 0xcb);  // movzx ecx, r11b
  code.bytes(0x65, 0xff, 0x34, 0xcd);  // push gs:[returns + 8 * rcx]
  code.dword(THREAD_RETURNS);
  code.mark();
  code.assume_only(code.spilled() | RecoveryStep::extra_word);
  code.bytes(0xc3);
}

/// In one store: two halves could not be forwarded to the load that returns.
void push_return_address(FragmentWriter& code, const Instruction& call) {
  if (fits_32_bits(call.next())) {
    code.bytes(0x68);
    code.dword(call.next());
  } else {
    code.bytes(0xff, 0x35);
    code.dword(code.cache().add_literal(call.next()) - code.here() - 4);
  }
}

void clear_returns(const CodeCache& cache, Thread& thread) {
  for (Address& landing : thread.returns) {
    __atomic_store_n(&landing, cache.first_fragment(), __ATOMIC_RELAXED);
  }
}

}  // namespace perftally::translator
