// The soft engine's edges. Each takes a Requests, and has the translator read the tally.
//
// Another engine's edges run inside them, so that its clocks leave the reads out. The thread is
// paused for them, so that they are in no count of the translator's.

#include "base/function.inc"
#include "engines/soft/stub_layout.h"
#include "translator/request.hpp"

  .text
#ifdef __x86_64__

// An edge may run more than once, and an earlier answer must not pass for this one.
.macro send
  movl $0, REQUEST_SERVED(%rdi)
  PERFTALLY_REQUEST_NOP
.endm

function perftally_soft_send
  send
  ret
end perftally_soft_send

function perftally_soft_start_stub
  mov %rdi, %rax
  mov REQUESTS_AT_START(%rax), %rdi
  send
  push %rax
  .cfi_adjust_cfa_offset 8
  mov REQUESTS_INNER_START_ARGUMENT(%rax), %rdi
  call *REQUESTS_INNER_START_STUB(%rax)
  pop %rax
  .cfi_adjust_cfa_offset -8
  mov REQUESTS_AFTER_START(%rax), %rdi
  PERFTALLY_REQUEST_NOP
  ret
end perftally_soft_start_stub

function perftally_soft_stop_stub
  mov %rdi, %rax
  mov REQUESTS_BEFORE_STOP(%rax), %rdi
  PERFTALLY_REQUEST_NOP
  push %rax
  .cfi_adjust_cfa_offset 8
  mov REQUESTS_INNER_STOP_ARGUMENT(%rax), %rdi
  call *REQUESTS_INNER_STOP_STUB(%rax)
  pop %rax
  .cfi_adjust_cfa_offset -8
  mov REQUESTS_AT_STOP(%rax), %rdi
  send
  ret
end perftally_soft_stop_stub

#else

// There is no translator here, so nothing serves a request.
.irp name, perftally_soft_send, perftally_soft_start_stub, perftally_soft_stop_stub
function \name
  ret
end \name
.endr

#endif

  .section .note.GNU-stack, "", %progbits
