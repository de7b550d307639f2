// The assembly that all engines share: the call that measure() makes between the edges, and a
// function that does nothing.

#include "base/function.inc"

  .text
function perftally_do_nothing
  ret
end perftally_do_nothing

// void perftally_call_between_edges(const perftally_edge*, void (*body)(void*), void* argument)
// An exception may unwind through it.
function perftally_call_between_edges
#if defined(__x86_64__)
  .irp register, rbx, r12, r13
    push %\register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset \register, 0
  .endr
  mov %rdi, %rbx
  mov %rsi, %r12
  mov %rdx, %r13
  mov 24(%rbx), %rdi
  call *16(%rbx)
  mov %r13, %rdi
  call *%r12
  mov 8(%rbx), %rdi
  call *(%rbx)
  .irp register, r13, r12, rbx
    pop %\register
    .cfi_adjust_cfa_offset -8
    .cfi_restore \register
  .endr
  ret
#elif defined(__aarch64__)
  stp x29, x30, [sp, #-48]!
  .cfi_def_cfa_offset 48
  .cfi_offset x29, -48
  .cfi_offset x30, -40
  mov x29, sp
  stp x19, x20, [sp, #16]
  str x21, [sp, #32]
  .cfi_offset x19, -32
  .cfi_offset x20, -24
  .cfi_offset x21, -16
  mov x19, x0
  mov x20, x1
  mov x21, x2
  ldp x16, x0, [x19, #16]
  blr x16
  mov x0, x21
  blr x20
  ldp x16, x0, [x19]
  blr x16
  ldp x19, x20, [sp, #16]
  ldr x21, [sp, #32]
  ldp x29, x30, [sp], #48
  .cfi_def_cfa_offset 0
  .irp register, x19, x20, x21, x29, x30
    .cfi_restore \register
  .endr
  ret
#endif
end perftally_call_between_edges

  .section .note.GNU-stack, "", %progbits
