// The context switches between the program and the translator. switch.hpp describes each one.
// Nothing here writes to the stack of a translated thread, or touches a vector register.

#include <asm/prctl.h>
#include <asm/unistd.h>

#include "translator/abi/request.hpp"
#include "translator/x86_64/thread_layout.h"

#define SIG_BLOCK 0
#define SIG_UNBLOCK 1
#define RED_ZONE 128
#define ALIGNMENT_CHECK 0x40000
#define SPILLED(number) %gs:THREAD_REGISTERS + 8 * number

.macro label name
  .globl \name
  .hidden \name
\name:
.endm

// Runs `action register, number` on all but rsp.
.macro each_register action
  .set number, 0
  .irp register, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    .ifnc \register, rsp
      \action %\register, number
    .endif
    .set number, number + 1
  .endr
.endm
.macro spill register, number
  mov \register, SPILLED(\number)
.endm
.macro unspill register, number
  mov SPILLED(\number), \register
.endm
.macro stack register, number
  mov \register, 8 * \number(%rsp)
.endm
.macro unstack register, number
  mov 8 * \number(%rsp), \register
.endm

// The translator makes unaligned accesses, and HotSpot sets the flag to identify the CPU.
.macro stop_alignment_checks
  pushf
  andl $~ALIGNMENT_CHECK, (%rsp)
  popf
.endm

// Expects the set in rsi, and the address for the old mask in rdx.
.macro change_mask how
  mov $\how, %edi
  mov $8, %r10d
  mov $__NR_rt_sigprocmask, %eax
  syscall
.endm

  .text
label _start
  mov %rsp, %rdi
  lea first_stack_end(%rip), %rsp
  jmp 1f

  .org _start + PERFTALLY_ATTACH_OFFSET
label attach_entry
  pushf
  sub $8 * 16, %rsp
  each_register stack
  mov %rsp, %rdi
  mov %rsp, %rbx
  and $-16, %rsp
  call attach_thread  // Returns only if it fails.
  mov %rbx, %rsp
  each_register unstack
  add $8 * 17, %rsp
  ret

1:call start_program

  .p2align 4
label enter_miss
  mov %r11, %gs:THREAD_PC
  movl $EXIT_MISS, %gs:THREAD_EXIT
label enter_spilled
  mov SPILLED(1), %rcx
  mov SPILLED(11), %r11
label enter
  each_register spill
  mov %rsp, SPILLED(4)
  lahf
  seto %al
  mov %eax, %ebx
  mov %gs:THREAD_SELF, %rbp

  // If the program is on its alternate stack, block signals. Once rsp has left that stack, the
  // kernel would write a new frame over the frames there.
  mov %rsp, %rax
  sub THREAD_SIGNAL_STACK(%rbp), %rax
  cmp THREAD_SIGNAL_STACK_SIZE(%rbp), %rax
  ja 1f
  lea all_signals(%rip), %rsi
  lea THREAD_OLD_MASK(%rbp), %rdx
  change_mask SIG_BLOCK
  mov (%rdx), %rax
  not %rax
  or %rax, THREAD_DEFERRED(%rbp)

1:mov %rbp, %rsp
  mov %ebx, %eax
  add $0x7f, %al  // Overflows if OF was set.
  sahf
  pushf
  pop THREAD_FLAGS(%rbp)
  cld
  testl $ALIGNMENT_CHECK, THREAD_FLAGS(%rbp)
  jz 2f
  stop_alignment_checks
2:mov %rbp, %rdi
  call dispatch

label resume
  mov %gs:THREAD_SELF, %rdi
  call before_resume
  testl $ALIGNMENT_CHECK, %gs:THREAD_FLAGS
  jz 1f
  pushf
  orl $ALIGNMENT_CHECK, (%rsp)
  popf
1:mov SPILLED(4), %rsp
label resuming_begin
  cmpq $0, %gs:THREAD_DEFERRED
  je 1f
  mov %gs:THREAD_SELF, %rsi
  add $THREAD_DEFERRED, %rsi
  xor %edx, %edx
  change_mask SIG_UNBLOCK
  movq $0, (%rsi)
  // popf would need a stack, and 20 cycles.
1:mov %gs:THREAD_FLAGS, %ecx
  test $0x400, %ecx
  jz 2f
  std
2:bt $11, %ecx
  setc %al
  mov %cl, %ah
  add $0x7f, %al
  sahf
  each_register unspill
  jmp *%gs:THREAD_DESTINATION
label resume_logging
  mov %gs:THREAD_CURSORS, %r10
label resume_by_table
  mov %gs:THREAD_PC, %r11
  jmp *%gs:THREAD_ENTRY
label resuming_end

  // The call is made with all of the program's registers, so that a signal which interrupts it
  // gets the frame, the stack and the restart that it would get natively.
label gate
  syscall
label gate_return
  mov %gs:THREAD_PC, %rcx
label after_sigreturn
  movl $EXIT_CONTINUE, %gs:THREAD_EXIT
  jmp enter

label return_from_signal
  mov %rdi, %rsp
label restorer
  mov $__NR_rt_sigreturn, %eax
  syscall

label trampolines
  .rept TRAMPOLINE_COUNT
  call signal_entry
  .endr
label signal_entry
  pop %rcx
  stop_alignment_checks
  push %rdi
  push %rsi
  push %rdx
  call on_signal
  pop %rdx
  pop %rsi
  pop %rdi
  test %rax, %rax
  jz 1f
  mov %rax, %r11
  xor %eax, %eax
  jmp *%r11
1:add $8, %rsp
  jmp restorer

label native_call_entry
  // Pushes a SystemCall.
  .irp register, rbx, r9, r8, r10, rdx, rsi, rdi, rax
    push %\register
  .endr
  mov %rsp, %rdi
  mov %rsp, %rbx
  and $-16, %rsp
  call make_native_call
  mov %rdx, %rcx
  lea 8(%rbx), %rsp
  .irp register, rdi, rsi, rdx, r10, r8, r9, rbx
    pop %\register
  .endr
  ret

  // A signal is deferred until gs is restored, and its handler runs natively afterwards.
label leave_parked
  mov %rdi, %rsp
  mov THREAD_PROGRAM_GS(%rsi), %rax
  wrgsbase %rax
  mov THREAD_DEFERRED(%rsi), %rax
  mov %rax, 8 * 4(%rsp)
  movq $0, THREAD_DEFERRED(%rsi)
  mov %rsi, (%rdx)
  test %rax, %rax
  jz restore_stacked
  jmp unblock_stacked

label leave
  mov %rdi, %rsp
  mov %rsi, %rbx
  mov $ARCH_SET_GS, %edi
  mov THREAD_PROGRAM_GS(%rbx), %rsi
  mov $__NR_arch_prctl, %eax
  syscall
  movl $0, THREAD_IN_USE(%rbx)
unblock_stacked:
  lea 8 * 4(%rsp), %rsi
  xor %edx, %edx
  change_mask SIG_UNBLOCK
restore_stacked:
  each_register unstack
  add $8 * 16, %rsp
  popf
  ret $RED_ZONE

label end_thread
  movl $0, %gs:THREAD_IN_USE
  mov $__NR_exit, %eax
  syscall

label call_on_own_stack
  push %rbp
  mov %rsp, %rbp
  mov %rdi, %rsp
  call *%rsi
  mov %rbp, %rsp
  pop %rbp
  ret

label spawn
  push %rbx
  push %rbp
  mov %rsi, %rbx
  mov %rsp, %rbp
  mov THREAD_REGISTERS + 8 * 0(%rdi), %rax
  mov THREAD_REGISTERS + 8 * 6(%rdi), %rsi
  mov THREAD_REGISTERS + 8 * 2(%rdi), %rdx
  mov THREAD_REGISTERS + 8 * 10(%rdi), %r10
  mov THREAD_REGISTERS + 8 * 8(%rdi), %r8
  mov THREAD_REGISTERS + 8 * 7(%rdi), %rdi
  syscall
  test %rax, %rax
  jz 1f
  pop %rbp
  pop %rbx
  ret
1:cmp %rsp, %rbp
  je 2f
  mov %rsp, THREAD_REGISTERS + 8 * 4(%rbx)  // The call named a stack.
2:mov %rbx, %rsp
  mov %rbx, %rdi
  call begin_child
  jmp resume

  .section .rodata
  .p2align 3
all_signals:
  .quad -1

  // The program must find nothing of ours below its first stack pointer: junk there would
  // change what it does with uninitialised memory.
  .bss
  .p2align 4
  .skip 64 << 10
first_stack_end:

  .section .note.GNU-stack, "", @progbits
