/* The edges of a region: the code that starts and stops it. An implementation detail of perftally.h
 * and perftally.hpp.
 *
 * Each edge is fixed assembly, so its cost (the bias) is the same at every call site and can be
 * subtracted. An edge only calls a stub, which is a function of the engine that reads the counters.
 * The stop edge takes no operand, since the compiler would load one inside the region. It finds the
 * thread's innermost open region through thread-local storage.
 *
 * A stub gets its argument in the first argument register. It may change only the flags and the
 * caller-saved integer registers. */
#ifndef PERFTALLY_EDGE_H
#define PERFTALLY_EDGE_H

#include <perftally/export.h>

/* For functions that are called near an edge. Lazy binding would count as the program's work. */
#if __has_attribute(noplt)
#define PERFTALLY_EDGE_API PERFTALLY_API __attribute__((noplt))
#else
#define PERFTALLY_EDGE_API PERFTALLY_API
#endif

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

/* The compiler does not see this call, so the function must not be using the red zone. That holds
 * because every edge has an ordinary call beside it. Stepping over the red zone instead would make
 * the unwind tables wrong for a profiler's signal. {AT&T|Intel} supports both settings of -masm. */
#define PERFTALLY_EDGE_CALL(stub, argument)                                        \
  "{movq " #stub "(%%rdi), %%rax|mov rax, [rdi + " #stub "]}\n\t"                  \
  "{movq " #argument "(%%rdi), %%rdi|mov rdi, [rdi + " #argument "]}\n\t"          \
  "{call *%%rax|call rax}"

#ifdef __OPTIMIZE__
#define PERFTALLY_CALL_START_STUB(edge)                                            \
  register const void* perftally_rdi_ __asm__("rdi") = edge;                       \
  __asm__ __volatile__(PERFTALLY_EDGE_CALL(16, 24)                                 \
                       : "+r"(perftally_rdi_) : : PERFTALLY_EDGE_CLOBBERS)
#else /* An output operand would be stored inside the region. */
#define PERFTALLY_CALL_START_STUB(edge)                                            \
  __asm__ __volatile__("{movq %0, %%rdi|mov rdi, %0}\n\t" PERFTALLY_EDGE_CALL(16, 24) \
                       : : "m"(edge) : "rdi", PERFTALLY_EDGE_CLOBBERS)
#endif

#define PERFTALLY_STOP_EDGE()                                                      \
  __asm__ __volatile__("{movq perftally_open_edge@gottpoff(%%rip), %%rdi"          \
                       "|mov rdi, [rip + perftally_open_edge@gottpoff]}\n\t"       \
                       "{movq %%fs:(%%rdi), %%rdi|mov rdi, fs:[rdi]}\n\t"          \
                       PERFTALLY_EDGE_CALL(0, 8)                                   \
                       : : : "rdi", PERFTALLY_EDGE_CLOBBERS)

#elif defined(__aarch64__)

/* A stub may make a system call, which zeroes all that SVE adds to the registers. */
#ifdef __ARM_FEATURE_SVE
#define PERFTALLY_EDGE_SVE_CLOBBERS                                                \
  "z0", "z1", "z2", "z3", "z4", "z5", "z6", "z7", "z8", "z9", "z10", "z11",    \
  "z12", "z13", "z14", "z15", "z16", "z17", "z18", "z19", "z20", "z21",            \
  "z22", "z23", "z24", "z25", "z26", "z27", "z28", "z29", "z30", "z31",            \
  "p0", "p1", "p2", "p3", "p4", "p5", "p6", "p7", "p8", "p9", "p10", "p11",    \
  "p12", "p13", "p14", "p15",
#else
#define PERFTALLY_EDGE_SVE_CLOBBERS
#endif

#define PERFTALLY_EDGE_CLOBBERS                                                    \
  "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12",       \
  "x13", "x14", "x15", "x16", "x17", "x30", PERFTALLY_EDGE_SVE_CLOBBERS "cc", "memory"

#ifdef __OPTIMIZE__
#define PERFTALLY_CALL_START_STUB(edge)                                            \
  register const void* perftally_x0_ __asm__("x0") = edge;                         \
  __asm__ __volatile__("ldp x16, x0, [x0, #16]\n\t"                                \
                       "blr x16"                                                   \
                       : "+r"(perftally_x0_) : : PERFTALLY_EDGE_CLOBBERS)
#else
#define PERFTALLY_CALL_START_STUB(edge)                                            \
  __asm__ __volatile__("ldr x0, %0\n\t"                                            \
                       "ldp x16, x0, [x0, #16]\n\t"                                \
                       "blr x16"                                                   \
                       : : "m"(edge) : "x0", PERFTALLY_EDGE_CLOBBERS)
#endif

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

/* A statement expression, because unoptimised clang turns do-while into jumps. */
#define PERFTALLY_START_EDGE(edge)                                                 \
  __extension__({                                                                  \
    const struct perftally_edge* perftally_edge_ = (edge);                         \
    PERFTALLY_CALL_START_STUB(perftally_edge_);                                    \
  })
/* clang-format on */

/* Keeps the call after a stop edge from becoming a jump. */
#define PERFTALLY_NO_TAIL_CALL() __asm__ __volatile__("")

#endif
