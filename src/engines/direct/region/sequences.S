// The direct engine's stubs. There is a pair for each number of counters, so that no branch lies
// between the reads. Both take a ReadSequence.
//
// The counters are read in the same order at both edges, so all have the same bias. To need only
// three instructions for each counter, the stubs keep the low halves; counter.cpp adds the rest.

#include "base/function.inc"
#include "engines/direct/region/sequence_layout.h"

#ifdef __x86_64__

.macro read_counters count, field
  lfence  // rdpmc does not serialise: let everything before retire,
  .set .Lread, SEQUENCE_READS
  .rept \count
    mov .Lread + READ_OPERAND(%rdi), %ecx
    rdpmc
    mov %eax, .Lread + \field(%rdi)
    .set .Lread, .Lread + READ_SIZE
  .endr
  lfence  // and let nothing after start early.
.endm

.macro stubs count
  .text
function perftally_direct_start_\count
  push %rdi
  .cfi_adjust_cfa_offset 8
  mov SEQUENCE_OUTER_START_STUB(%rdi), %rax
  mov SEQUENCE_OUTER_START_ARGUMENT(%rdi), %rdi
  call *%rax
  pop %rdi
  .cfi_adjust_cfa_offset -8
  read_counters \count, READ_AT_START
  ret
end perftally_direct_start_\count

function perftally_direct_stop_\count
  read_counters \count, READ_AT_STOP
  mov SEQUENCE_OUTER_STOP_STUB(%rdi), %rax
  mov SEQUENCE_OUTER_STOP_ARGUMENT(%rdi), %rdi
  jmp *%rax
end perftally_direct_stop_\count

  .section .data.rel.ro
  .quad perftally_direct_start_\count, perftally_direct_stop_\count
.endm

  .section .data.rel.ro, "aw"
  .balign 8
  .globl perftally_direct_stubs
  .hidden perftally_direct_stubs
perftally_direct_stubs:
  .irp count, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16
    stubs \count
  .endr
  .irp count, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, SEQUENCE_COUNTERS
    stubs \count
  .endr

#endif

  .section .note.GNU-stack, "", %progbits
