// The soft engine's edges. Each takes a Requests, and has the translator read the tally.
//
// Another engine's edges run inside them, so that its clocks leave the reads out. Those take the
// same path every time, and so only add to the bias. Where `stat` counts the whole process, the
// pausing stubs keep them out of its total, for two more requests.

#include "base/function.inc"
#include "engines/soft/region/stub_layout.h"
#include "translator/abi/request.hpp"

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
  mov REQUESTS_INNER_START_ARGUMENT(%rax), %rdi
  jmp *REQUESTS_INNER_START_STUB(%rax)
end perftally_soft_start_stub

function perftally_soft_pausing_start_stub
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
end perftally_soft_pausing_start_stub

function perftally_soft_pausing_stop_stub
  mov %rdi, %rax
  mov REQUESTS_BEFORE_STOP(%rax), %rdi
  PERFTALLY_REQUEST_NOP
  mov %rax, %rdi
  jmp perftally_soft_stop_stub
end perftally_soft_pausing_stop_stub

function perftally_soft_stop_stub
  push %rdi
  .cfi_adjust_cfa_offset 8
  mov %rdi, %rax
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
.irp name, send, start_stub, stop_stub, pausing_start_stub, pausing_stop_stub
function perftally_soft_\name
  ret
end perftally_soft_\name
.endr

#endif

  .section .note.GNU-stack, "", %progbits
