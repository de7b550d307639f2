// A call tree for the skid test to single-step. Each function has one caller:
//   top -> mid -> leaf, which has no frame
//       -> framed
//       -> indirect, by pointer -> pusher, which has no frame either but saves registers

.macro function name
  .globl \name
  .type \name, @function
\name:
  .cfi_startproc
.endm

.macro end name
  ret
  .cfi_endproc
  .size \name, . - \name
.endm

.macro make_frame
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  sub $16, %rsp
.endm

.macro drop_frame
  leave
  .cfi_def_cfa %rsp, 8
.endm

  .text
// Sets the trap flag, with the chain of frame pointers ending here.
function step_through_tree
  push %rbp
  .cfi_undefined %rip
  xor %ebp, %ebp
  pushf
  orl $0x100, (%rsp)
  popf
  call top
  pushf
  andl $~0x100, (%rsp)
  popf
  pop %rbp
end step_through_tree

function top
  make_frame
  call mid
  call framed
  lea indirect(%rip), %rax
  call *%rax
  drop_frame
end top

function mid
  make_frame
  call leaf
  nop
  drop_frame
end mid

function leaf
  nop
  nop
end leaf

function indirect
  make_frame
  lea pusher(%rip), %rax
  call *%rax
  drop_frame
end indirect

function pusher
  .irp register, rbx, r12, r13, r14, r15
  push %\register
  .cfi_adjust_cfa_offset 8
  .endr
  .irp register, r15, r14, r13, r12, rbx
  pop %\register
  .cfi_adjust_cfa_offset -8
  .endr
end pusher

function framed
  make_frame
  drop_frame
end framed

  .globl end_of_tree
end_of_tree:

  .section .note.GNU-stack, "", @progbits
