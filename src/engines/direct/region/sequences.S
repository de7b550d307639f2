// The direct engine's edges: a start stub and a stop stub for each number of counters, so that
// neither has a branch between its reads. Both take a Sequence.
//
// The counters are read in the same order at both edges, so each sees the same instructions. Only
// the low halves are kept, at three instructions a counter; RegionReader supplies the rest.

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
