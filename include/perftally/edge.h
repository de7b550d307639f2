/* The two edges of a region. An implementation detail of perftally.h and perftally.hpp.
 *
 * Each edge is fixed assembly, so its cost is the same at every call site and can be subtracted.
 * The stop edge takes no operand, since the compiler would load one inside the region: it finds
 * the thread's innermost open region through thread-local storage.
 *
 * A stub gets its argument in the first argument register. It may change the flags and the integer
 * registers that a call may change, and no others. */
#ifndef PERFTALLY_EDGE_H
#define PERFTALLY_EDGE_H

#include <perftally/export.h>

#ifdef __cplusplus
extern "C" {
#endif

struct perftally_edge {
  void (*stop_stub)(void);
  const void* stop_argument;
  void (*start_stub)(void);
  const void* start_argument;
};

PERFTALLY_API extern __thread const struct perftally_edge* perftally_open_edge
    __attribute__((tls_model("initial-exec")));

#ifdef __cplusplus
}
#endif

/* clang-format off */
#if defined(__x86_64__)

#define PERFTALLY_EDGE_CLOBBERS "rax", "rcx", "rdx", "rsi", "r8", "r9", "r10", "r11", "cc", "memory"

/* The compiler does not see the call, so step over the red zone. {AT&T|Intel} is for -masm. */
#define PERFTALLY_EDGE_CALL(stub, argument)                                        \
  "{movq " #stub "(%%rdi), %%rax|mov rax, [rdi + " #stub "]}\n\t"                  \
  "{movq " #argument "(%%rdi), %%rdi|mov rdi, [rdi + " #argument "]}\n\t"          \
  "{leaq -128(%%rsp), %%rsp|lea rsp, [rsp - 128]}\n\t"                             \
  "{call *%%rax|call rax}\n\t"                                                     \
  "{leaq 128(%%rsp), %%rsp|lea rsp, [rsp + 128]}"

#define PERFTALLY_START_EDGE(edge)                                                 \
  do {                                                                             \
    const struct perftally_edge* perftally_edge_ = (edge);                         \
    __asm__ __volatile__(PERFTALLY_EDGE_CALL(16, 24)                               \
                         : "+D"(perftally_edge_) : : PERFTALLY_EDGE_CLOBBERS);     \
  } while (0)

#define PERFTALLY_STOP_EDGE()                                                      \
  __asm__ __volatile__("{movq perftally_open_edge@gottpoff(%%rip), %%rdi"          \
                       "|mov rdi, [rip + perftally_open_edge@gottpoff]}\n\t"       \
                       "{movq %%fs:(%%rdi), %%rdi|mov rdi, fs:[rdi]}\n\t"          \
                       PERFTALLY_EDGE_CALL(0, 8)                                   \
                       : : : "rdi", PERFTALLY_EDGE_CLOBBERS)

#elif defined(__aarch64__)

#define PERFTALLY_EDGE_CLOBBERS                                                    \
  "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12",       \
  "x13", "x14", "x15", "x16", "x17", "x30", "cc", "memory"

#define PERFTALLY_START_EDGE(edge)                                                 \
  do {                                                                             \
    const struct perftally_edge* perftally_edge_ = (edge);                         \
    register const void* perftally_x0_ __asm__("x0") = perftally_edge_;            \
    __asm__ __volatile__("ldp x16, x0, [x0, #16]\n\t"                              \
                         "blr x16"                                                 \
                         : "+r"(perftally_x0_) : : PERFTALLY_EDGE_CLOBBERS);       \
  } while (0)

#define PERFTALLY_STOP_EDGE()                                                      \
  __asm__ __volatile__("adrp x0, :gottprel:perftally_open_edge\n\t"                \
                       "ldr x0, [x0, #:gottprel_lo12:perftally_open_edge]\n\t"     \
                       "mrs x1, tpidr_el0\n\t"                                     \
                       "ldr x0, [x1, x0]\n\t"                                      \
                       "ldp x16, x0, [x0]\n\t"                                     \
                       "blr x16"                                                   \
                       : : : "x0", PERFTALLY_EDGE_CLOBBERS)

#else
#error "perftally runs on x86-64 and arm64"
#endif
/* clang-format on */

#endif
