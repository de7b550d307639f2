// The soft engine's stubs. Each asks the translator for the counts.
//
// The perf engine's edges run inside these stubs, so that its clocks do not include our reads.
// Those edges always run the same instructions, so they only add to our bias. In a process that
// `stat` launched, the pausing stubs keep them out of the process's total, for two more requests.

#include "base/function.inc"
#include "engines/soft/region/stub_layout.h"
#include "translator/abi/request.hpp"

  .text
#ifdef __x86_64__

// Clears `served` first, because a stub may run again and must not see its earlier answer.
.macro send
  movl $0, REQUEST_SERVED(%rdi)
  PERFTALLY_REQUEST_NOP
.endm

function perftally_soft_send
  send
  ret
end perftally_soft_send

// The next two macros take the StubArguments in rax, and leave it there.
.macro read_counts request
  mov \request(%rax), %rdi
  send
.endm

.macro call_inner stub, argument
  push %rax
  .cfi_adjust_cfa_offset 8
  mov \argument(%rax), %rdi
  call *\stub(%rax)
  pop %rax
  .cfi_adjust_cfa_offset -8
.endm

// With `pausing` set to 1, the thread is not counted while the inner edges run.
.macro stubs start, stop, pausing
function \start
  mov %rdi, %rax
  read_counts ARGUMENTS_AT_START
  .if \pausing
    call_inner ARGUMENTS_INNER_START_STUB, ARGUMENTS_INNER_START_ARGUMENT
    mov ARGUMENTS_AFTER_START(%rax), %rdi
    PERFTALLY_REQUEST_NOP
    ret
  .else
    mov ARGUMENTS_INNER_START_ARGUMENT(%rax), %rdi
    jmp *ARGUMENTS_INNER_START_STUB(%rax)
  .endif
end \start

function \stop
  mov %rdi, %rax
  .if \pausing
    mov ARGUMENTS_BEFORE_STOP(%rax), %rdi
    PERFTALLY_REQUEST_NOP
  .endif
  call_inner ARGUMENTS_INNER_STOP_STUB, ARGUMENTS_INNER_STOP_ARGUMENT
  read_counts ARGUMENTS_AT_STOP
  ret
end \stop
.endm

stubs perftally_soft_start_stub, perftally_soft_stop_stub, 0
stubs perftally_soft_pausing_start_stub, perftally_soft_pausing_stop_stub, 1

// These two take a SnapshotArguments.
.macro snapshot name, offset
function \name
  mov SNAPSHOT_ARGUMENTS_HEADER(%rdi), %rax
  mov (%rdi), %rdi
  mov (%rdi), %rdi
  add $\offset, %rdi
  mov %rax, (%rdi)
  PERFTALLY_REQUEST_NOP
  ret
end \name
.endm

snapshot perftally_soft_snapshot_start_stub, RECORD_AT_START
snapshot perftally_soft_snapshot_stop_stub, RECORD_AT_STOP

#else

// There is no translator here, so nothing serves a request.
.irp name, send, start_stub, stop_stub, pausing_start_stub, pausing_stop_stub, \
  snapshot_start_stub, snapshot_stop_stub
function perftally_soft_\name
  ret
end perftally_soft_\name
.endr

#endif

  .section .note.GNU-stack, "", %progbits
