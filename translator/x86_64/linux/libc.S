// The C functions that the compiler and Zydis expect. These keep off the vector registers.

.macro function name
  .globl \name
  .hidden \name
  .type \name, @function
\name:
.endm

  .text
function memmove
  mov %rdi, %rax
  sub %rsi, %rax
  cmp %rdx, %rax
  jae memcpy
  mov %rdi, %rax
1:cmp $8, %rdx
  jb 2f
  sub $8, %rdx
  mov (%rsi,%rdx), %rcx
  mov %rcx, (%rdi,%rdx)
  jmp 1b
2:sub $1, %rdx
  jb 3f
  movb (%rsi,%rdx), %cl
  movb %cl, (%rdi,%rdx)
  jmp 2b
3:ret

function memcpy
  mov %rdi, %rax
  mov %rdx, %rcx
  rep movsb
  ret

function memset
  mov %rdi, %r8
  mov %esi, %eax
  mov %rdx, %rcx
  rep stosb
  mov %r8, %rax
  ret

function strlen
  mov $-1, %rax
1:inc %rax
  cmpb $0, (%rdi,%rax)
  jne 1b
  ret

  .section .note.GNU-stack, "", @progbits
