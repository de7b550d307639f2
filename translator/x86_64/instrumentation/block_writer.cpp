// The flags may be live, so this code does arithmetic with `lea` and tests with `jrcxz`.

#include "translator/x86_64/instrumentation/block_writer.hpp"

namespace perftally::translator {

void BlockWriter::increment_with_bias(Word bias, std::optional<Exit::Reason> exit) {
  code_.spill(rcx, r11);
  if (exit) {
    code_.load(rcx, bias);
    code_.exit_unless_rcx_is_zero(*exit, pc());
  }
  add_to_running_totals(code_, rcx, index, 1);
  code_.load(r11, bias);
  code_.on_thread_by(0x8b, rcx, r11, counter_of(index));
  code_.offset(rcx, rcx, 1);
  code_.on_thread_by(0x89, rcx, r11, counter_of(index));
  code_.mark(RecoveryStep::counts);
  code_.unspill(rcx, r11);
}

void BlockWriter::count_down(Word countdown, Word force, Word amount, Exit::Reason exit) {
  code_.spill(rcx, r11);
  code_.load(rcx, countdown);
  code_.keep_top_byte_of_rcx();
  code_.load(r11, force);
  code_.add(rcx, r11);
  code_.exit_unless_rcx_is_zero(exit, pc());
  code_.load(rcx, countdown);
  code_.offset(rcx, rcx, -amount);
  code_.store(countdown, rcx);
  code_.unspill(rcx, r11);
}

void BlockWriter::exit_unless_permitted(Word permit, Exit::Reason exit) {
  code_.spill(rcx, r11);
  code_.load(rcx, permit, false);
  const Address stops = code_.skip(0xe3);  // jrcxz
  const Address goes_on = code_.skip(0xeb);
  code_.land(stops);
  code_.exit(exit, pc(), 0xe9);
  code_.land(goes_on);
  code_.store_dword(permit, 0);
  code_.unspill(rcx, r11);
}

void BlockWriter::dispatch_if_stack_above(Word limit) {
  code_.load(rcx, limit);
  code_.bytes(0x48, 0xf7, 0xd1);        // not rcx
  code_.bytes(0x48, 0x8d, 0x0c, 0x0c);  // lea rcx, [rsp + rcx]: negative unless rsp is above
  code_.bytes(0x48, 0xf7, 0xd1);        // not rcx
  code_.keep_top_byte_of_rcx();
  code_.dispatch_unless_rcx_is_zero();
}

}  // namespace perftally::translator
