// The perf engine's stubs on arm64. The instructions between the two reads of the innermost counter
// are the bias, so the start stub reads that counter last, and the stop stub reads it first.
//
// Registers: x0 the ReadStep, x2 its mmap page, x3 the counter's value, w4 the page's lock, w5 its
// index, x9 the RawRead to fill. The index is 0 unless user space may read the counter, so no other
// test is needed.

#include <asm/unistd.h>

#include "base/function.inc"
#include "engines/perf/region/step_layout.h"

#define TABLE_ENTRIES 64

.macro general_counter entry, number
  \entry pmevcntr\number\()_el0
.endm

// A counter's number is part of the instruction, so each index has its own entry in a table.
.macro table entry, fallback, alignment
  .balign \alignment
  b \fallback
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30
    .balign \alignment
    general_counter \entry, \n
  .endr
  .balign \alignment
  \entry pmccntr_el0
  .balign \alignment
  \entry s3_3_c9_c4_0  // PMICNTR_EL0, the instruction counter of PMUv3.9
  .rept TABLE_ENTRIES - 34
    .balign \alignment
    b \fallback
  .endr
.endm

.macro find_raw_read which
  ldr x9, [x0, #STEP_RECORD]
  ldr x10, [x0, #\which]
  ldr x9, [x9]
  add x9, x9, x10
.endm

.macro copy_page
  stp w4, w5, [x9, #PAGE_LOCK]  // and PAGE_INDEX
  .irp field, PAGE_OFFSET, PAGE_RUNNING, PAGE_WIDTH_SHIFT_MULT
    ldp x10, x11, [x2, #\field]
    stp x10, x11, [x9, #\field]
  .endr
  ldp x10, x11, [x2, #PAGE_TIME_CYCLES]
  stp x10, x11, [x9, #RAW_TIME_CYCLES]
  mrs x10, cntvct_el0
  str x10, [x9, #RAW_TICKS]
.endm

// The kernel rewrites the page when the thread is switched out or the counter overflows.
.macro unless_page_held label
  ldr w10, [x2, #PAGE_LOCK]
  cmp w10, w4
  b.ne \label
.endm

.macro note_retry
  ldr x9, [x0, #STEP_RECORD]
  ldr x9, [x9]
  mov w10, #1
  str w10, [x9, #RECORD_RETRIED]
.endm

// If the program has reused the descriptors of the batch at x11, makes its reads fail from now on.
.macro check_descriptors which
  find_raw_read \which
  add x2, x9, #PAGE_OFFSET  // Scratch space: read(2) does not use this field.
  str wzr, [x2]
  ldr w0, [x0, #STEP_FD]
  mov w1, #IOCTL_EVENT_ID & 0xffff
  movk w1, #IOCTL_EVENT_ID >> 16, lsl #16
  mov x8, #__NR_ioctl
  svc #0
  mov x0, x11
  ldr w9, [x2]
  ldr w10, [x0, #STEP_EVENT_ID]
  cmp w9, w10
  b.eq 8f
  mov w10, #-1
7:
  str w10, [x0, #STEP_FD]
  ldr x0, [x0, #STEP_NEXT_IN_BATCH]
  cbnz x0, 7b
  mov x0, x11
8:
.endm

.macro read_by_system_call which, otherwise
  ldr w2, [x0, #STEP_READ_SIZE]
  cbz w2, \otherwise  // Wiped by fork.
  mov x11, x0
  check_descriptors \which
9:
  find_raw_read \which
  str wzr, [x9, #PAGE_INDEX]
  ldr x10, [x0, #STEP_NEXT_IN_BATCH]
  ldp w0, w2, [x0, #STEP_FD]  // and STEP_READ_SIZE
  add x1, x9, #RAW_SIZE
  mov x8, #__NR_read
  svc #0
  str x0, [x9, #RAW_RESULT]
  mov x0, x10
  cbnz x0, 9b
  mov x0, x11
.endm

.macro start_entry counter
  isb  // Let everything before retire.
  mrs x3, \counter
  unless_page_held .Lretry_start
  str x3, [x9, #RAW_RESULT]
  ret
.endm

.macro stop_entry counter
  isb
  mrs x3, \counter
  b .Lstopped
.endm

  .text
  .balign 64
function perftally_perf_start_stub
  ldrb w10, [x0, #STEP_HAS_INNER]
  cbz w10, .Lstart_step  // The innermost step returns straight to the region.
  mov x17, x30
  .cfi_register x30, x17
  bl .Lstart_step
  mov x30, x17
  .cfi_restore x30
  sub x0, x0, #STEP_SIZE
  b perftally_perf_start_stub
.Lretry_start:
  note_retry
.Lstart_step:
  ldr x2, [x0, #STEP_PAGE]
  cbz x2, .Lstart_by_system_call
  find_raw_read STEP_START_READ
  ldp w4, w5, [x2, #PAGE_LOCK]
  copy_page
  adr x16, .Lstart_table
  and w10, w5, #TABLE_ENTRIES - 1
  add x16, x16, x10, lsl #5
  br x16
.Lstart_by_system_call:
  read_by_system_call STEP_START_READ, 1f
1:
  ret
  .balign 32
.Lstart_table:
  table start_entry, .Lstart_by_system_call, 32
end perftally_perf_start_stub

  .balign 64
function perftally_perf_stop_stub
  ldp x2, x16, [x0, #STEP_PAGE]  // and STEP_STOP_TABLE
  cbz x2, .Lstop_by_system_call
  ldp w4, w5, [x2, #PAGE_LOCK]
  and w10, w5, #TABLE_ENTRIES - 1
  add x16, x16, x10, lsl #4
  br x16
.Lstopped:
  find_raw_read STEP_STOP_READ
  str x3, [x9, #RAW_RESULT]
  copy_page
  unless_page_held .Lretry_stop
.Lnext_step:
  ldrb w10, [x0, #STEP_HAS_OUTER]
  add x0, x0, #STEP_SIZE
  cbnz w10, perftally_perf_stop_stub
  ret
.Lretry_stop:
  note_retry
  b perftally_perf_stop_stub
.Lstop_by_system_call:
  read_by_system_call STEP_STOP_READ, .Lnext_step
  b .Lnext_step
  .balign 16
  .globl perftally_perf_stop_table
  .hidden perftally_perf_stop_table
perftally_perf_stop_table:
  table stop_entry, .Lstop_by_system_call, 16
end perftally_perf_stop_stub

  .section .note.GNU-stack, "", %progbits
