// From low to high addresses, a frame holds the handler's return address, the ucontext, the siginfo
// and the vector registers. The kernel aligns the last to 64 bytes, and puts the rest below them.

#include "translator/x86_64/linux/signal_frame.hpp"

#include "translator/x86_64/recovery.hpp"

namespace perftally::translator {
namespace {

Address start_of_frame(ucontext_t& context) { return address_of(&context) - sizeof(Address); }

/// With XSAVE, the kernel notes the full size in the last, unused bytes of the FXSAVE area.
Word size_of_vector_state(Address state) {
  const auto& note = *(pointer<_fpx_sw_bytes>(state + sizeof(_libc_fpstate)) - 1);
  return note.magic1 == FP_XSTATE_MAGIC1 ? note.extended_size : sizeof(_libc_fpstate);
}

}  // namespace

Range place_of_frame_on_program_stack(ucontext_t& context) {
  const Address state = address_of(context.uc_mcontext.fpregs);
  const Word size = size_of_vector_state(state);
  const Address moved_state = (register_in(context, rsp) - red_zone - size) & ~Address{63};
  return {moved_state - (state - start_of_frame(context)), moved_state + size};
}

void move_frame(Range place, siginfo_t*& info, ucontext_t*& context) {
  const Address start = start_of_frame(*context);
  __builtin_memcpy(pointer<void>(place.start), pointer<void>(start), place.end - place.start);
  const auto move = [distance = place.start - start]<class T>(T*& part) {
    part = pointer<T>(address_of(part) + distance);
  };
  move(info);
  move(context);
  move(context->uc_mcontext.fpregs);
}

}  // namespace perftally::translator
