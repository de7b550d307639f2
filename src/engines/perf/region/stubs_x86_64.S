// The perf engine's stubs on x86-64. The instructions between the two reads of the innermost
// counter are the bias, so the start stub reads that counter last and the stop stub first.
//
// Registers: rdi the ReadStep, rsi its mmap page, r8d the page's lock, ecx the operand of rdpmc, r9
// the RawRead to fill.

#include <asm/unistd.h>

#include "base/function.inc"
#include "engines/perf/region/step_layout.h"

// Jumps to `label` unless the page allows rdpmc, which would otherwise raise SIGSEGV. All reasons
// for the jump run the same instructions, so that the read(2) fallback has a single bias.
.macro unless_readable label
  mov STEP_PAGE(%rdi), %rsi
  test %rsi, %rsi
  jz \label
  mov PAGE_LOCK(%rsi), %r8d
  mov PAGE_INDEX(%rsi), %ecx
  xor %edx, %edx
  testb $CAP_USER_RDPMC, PAGE_CAPABILITIES(%rsi)
  cmovz %edx, %ecx
  // Without cap_user_time the page's times are stale, so a multiplexed count cannot be scaled.
  mov PAGE_ENABLED(%rsi), %rax
  sub PAGE_RUNNING(%rsi), %rax
  testb $CAP_USER_TIME, PAGE_CAPABILITIES(%rsi)
  cmovnz %rdx, %rax
  test %rax, %rax
  cmovnz %edx, %ecx
  sub $1, %ecx
  jc \label
.endm

.macro find_raw_read which
  mov STEP_RECORD(%rdi), %r9
  mov (%r9), %r9
  add \which(%rdi), %r9
.endm

.macro copy from, to
  mov \from(%rsi), %rax
  mov %rax, \to(%r9)
.endm

.macro store_edx_eax to
  mov %eax, \to(%r9)
  mov %edx, \to + 4(%r9)
.endm

.macro copy_page
  .irp field, PAGE_LOCK, PAGE_OFFSET, PAGE_ENABLED, PAGE_RUNNING, PAGE_CAPABILITIES
    copy \field, \field
  .endr
  copy PAGE_WIDTH_SHIFT_MULT, PAGE_WIDTH_SHIFT_MULT
  testb $CAP_USER_TIME, PAGE_CAPABILITIES(%rsi)
  jz 1f
  copy PAGE_TIME_OFFSET, PAGE_TIME_OFFSET
  copy PAGE_TIME_CYCLES, RAW_TIME_CYCLES
  copy PAGE_TIME_MASK, RAW_TIME_MASK
  rdtsc
  store_edx_eax RAW_TICKS
1:
.endm

// The kernel rewrites the page when the thread is switched out or the counter overflows.
.macro unless_page_held label
  cmp PAGE_LOCK(%rsi), %r8d
  jne \label
.endm

.macro note_retry
  mov STEP_RECORD(%rdi), %r9
  mov (%r9), %r9
  movl $1, RECORD_RETRIED(%r9)
.endm

// If the program has reused the descriptors of the batch at r8, makes its reads fail from now on.
.macro check_descriptors which
  find_raw_read \which
  lea PAGE_OFFSET(%r9), %rdx  // Scratch space: read(2) does not use this field.
  movl $0, (%rdx)
  mov STEP_FD(%rdi), %edi
  mov $IOCTL_EVENT_ID, %esi
  mov $__NR_ioctl, %eax
  syscall
  mov %r8, %rdi
  mov (%rdx), %eax
  cmp STEP_EVENT_ID(%rdi), %eax
  je 8f
7:
  movl $-1, STEP_FD(%rdi)
  mov STEP_NEXT_IN_BATCH(%rdi), %rdi
  test %rdi, %rdi
  jnz 7b
  mov %r8, %rdi
8:
.endm

.macro read_by_system_call which, otherwise
  cmpl $0, STEP_READ_SIZE(%rdi)
  je \otherwise  // Wiped by fork.
  mov %rdi, %r8
  check_descriptors \which
9:
  find_raw_read \which
  movl $0, PAGE_INDEX(%r9)
  mov STEP_NEXT_IN_BATCH(%rdi), %r10
  mov STEP_READ_SIZE(%rdi), %edx
  mov STEP_FD(%rdi), %edi
  lea RAW_SIZE(%r9), %rsi
  mov $__NR_read, %eax
  syscall
  mov %rax, RAW_RESULT(%r9)
  mov %r10, %rdi
  test %rdi, %rdi
  jnz 9b
  mov %r8, %rdi
.endm

  .text
  .balign 64
function perftally_perf_start_stub
  cmpb $0, STEP_HAS_INNER(%rdi)
  je .Lstart_step  // The innermost step returns straight to the region.
  call .Lstart_step
  sub $STEP_SIZE, %rdi
  jmp perftally_perf_start_stub
.Lretry_start:
  note_retry
.Lstart_step:
  unless_readable .Lstart_by_system_call
  find_raw_read STEP_START_READ
  copy_page
  lfence  // rdpmc does not serialise: let everything before retire,
  rdpmc
  store_edx_eax RAW_RESULT
  unless_page_held .Lretry_start
  lfence  // and let nothing of the region start early.
  ret
.Lstart_by_system_call:
  read_by_system_call STEP_START_READ, 2f
2:
  ret
end perftally_perf_start_stub

  .balign 64
function perftally_perf_stop_stub
  unless_readable .Lstop_by_system_call
  lfence
  rdpmc
  find_raw_read STEP_STOP_READ
  store_edx_eax RAW_RESULT
  copy_page
  unless_page_held .Lretry_stop
.Lnext_step:
  cmpb $0, STEP_HAS_OUTER(%rdi)
  lea STEP_SIZE(%rdi), %rdi
  jne perftally_perf_stop_stub
  ret
.Lretry_stop:
  note_retry
  jmp perftally_perf_stop_stub
.Lstop_by_system_call:
  read_by_system_call STEP_STOP_READ, .Lnext_step
  jmp .Lnext_step
end perftally_perf_stop_stub

// Top-down. r10d and r11d are the operands of rdpmc for slots and for PERF_METRICS.

.macro operand_of page, register, otherwise
  mov STEP_TOPDOWN(%rdi), %rax
  mov \page(%rax), %rax
  mov PAGE_INDEX(%rax), \register
  sub $1, \register
  jc \otherwise
.endm

.macro find_operands otherwise
  operand_of TOPDOWN_SLOTS_PAGE, %r10d, \otherwise
  operand_of TOPDOWN_METRICS_PAGE, %r11d, \otherwise
.endm

.macro read_into field
  lfence
  rdpmc
  store_edx_eax \field
.endm

// Slots is read last, so a reset between the two reads shows in it and old shares get no weight.
.macro read_registers
  xchg %ecx, %r11d
  read_into RAW_METRICS
  mov %r10d, %ecx
  read_into RAW_SLOTS
  mov %r11d, %ecx
.endm

  .balign 64
function perftally_topdown_start_stub
  cmpb $0, STEP_HAS_OUTER(%rdi)
  je .Lstart_topdown
  push %rdi
  .cfi_adjust_cfa_offset 8
  mov STEP_TOPDOWN(%rdi), %rdi
  mov TOPDOWN_OUTERMOST(%rdi), %rdi
  call perftally_perf_start_stub
  pop %rdi
  .cfi_adjust_cfa_offset -8
.Lstart_topdown:
  unless_readable .Lstart_by_system_call
  find_operands .Lstart_by_system_call
  find_raw_read STEP_START_READ
  copy_page
  read_into RAW_OUTER_REFERENCE
  read_registers
  read_into RAW_RESULT
  unless_page_held .Lretry_start_topdown
  lfence
  ret
.Lretry_start_topdown:
  note_retry
  jmp .Lstart_topdown
end perftally_topdown_start_stub

  .balign 64
function perftally_topdown_stop_stub
  unless_readable .Lstop_by_system_call
  lfence
  rdpmc
  find_raw_read STEP_STOP_READ
  store_edx_eax RAW_RESULT
  find_operands .Lstop_by_system_call
  read_registers
  read_into RAW_OUTER_REFERENCE
  copy_page
  unless_page_held .Lretry_stop_topdown
  jmp .Lnext_step
.Lretry_stop_topdown:
  note_retry
  jmp perftally_topdown_stop_stub
end perftally_topdown_stop_stub

  .section .note.GNU-stack, "", @progbits
