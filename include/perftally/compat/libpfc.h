/* The interface of libpfc, on the direct engine. docs/reference/libpfc.md lists the differences.
 *
 *   PFC_CFG configs[7] = {2, 2, 2, pfcParseCfg("mem_uops_retired.all_loads")};
 *   PFC_CNT counts[7] = {0};
 *   if (pfcPinThread(0) != 0 || pfcInit() != 0 || pfcWrCfgs(0, 7, configs) != 0) return 1;
 *   PFCSTART(counts);
 *   work();
 *   PFCEND(counts);
 *   pfcRemoveBias(counts, 1);
 *   pfcFini();
 *
 * Slots 0 to 2 count instructions, cycles and reference cycles, and slots 3 to 6 any event. They
 * belong to a CPU: each call acts on the one that the caller is on. */
#ifndef PERFTALLY_COMPAT_LIBPFC_H
#define PERFTALLY_COMPAT_LIBPFC_H

#ifndef __x86_64__
#error "libpfc.h reads counters with rdpmc, which only x86-64 has; use <perftally/perftally.h>"
#endif

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef uint64_t PFC_CFG;
typedef int64_t PFC_CNT;

#define PFC_FIXEDCNT_INSTRUCTIONS_RETIRED 0
#define PFC_FIXEDCNT_CPU_CLK_UNHALTED 1
#define PFC_FIXEDCNT_CPU_CLK_REF_TSC 2

#define PFC_ERR_OK 0
#define PFC_ERR_OPENING_SYSFILE (-1) /* The counters cannot be reached. */
#define PFC_ERR_PWRITE_FAILED (-2)
#define PFC_ERR_PWRITE_TOO_FEW (-3) /* Some slots got no counter. The others count. */
#define PFC_ERR_CPU_PIN_FAILED (-4)
#define PFC_ERR_CR4_PCE_NOT_SET (-5) /* rdpmc is not allowed. */
#define PFC_ERR_AFFINITY_FAILED (-6)
#define PFC_ERR_READING_MASKS (-7)

/* Returns 0 or an error. Unless it has returned 0, PFCSTART and PFCEND may raise SIGSEGV. */
int pfcInit(void);
/* Restores the counters of every CPU to the state in which they were found. */
void pfcFini(void);
/* Returns 0 or PFC_ERR_AFFINITY_FAILED. */
int pfcPinThread(int core);

/* Programs `n` slots from slot `k`, and returns 0 or an error. Slots 0 to 2 take 2 for user mode, 3
 * for both modes, or 0. The others take an event-select value, or 0. */
int pfcWrCfgs(int k, int n, const PFC_CFG* cfg);
/* These four return the number of bytes, or -1 with errno set. */
int pfcRdCfgs(int k, int n, PFC_CFG* cfg);
int pfcWrCnts(int k, int n, const PFC_CNT* cnt);
int pfcRdCnts(int k, int n, PFC_CNT* cnt);
/* Reads only a few thermal, frequency and platform registers, through the kernel's msr module. */
int pfcRdMSR(uint64_t address, uint64_t* value);

/* The event-select value of "[*]event.umask[>=N|<N][:modes]", or 0 on any error. */
PFC_CFG pfcParseCfg(const char* text);
/* Prints the names that pfcParseCfg knows. */
void pfcDumpEvts(void);

/* Subtracts the cost of `pairs` empty PFCSTART and PFCEND pairs from each of the 7 counts. Call it
 * on the CPU that counted, before pfcFini. */
void pfcRemoveBias(PFC_CNT* counts, int64_t pairs);
/* The text of the calling thread's last error includes the cause and the fix. It is never freed. */
const char* pfcErrorString(int code);

/* Extensions that libpfc does not have. */

#define PERFTALLY_PFC_PREEMPTED 1
#define PERFTALLY_PFC_MIGRATED 2     /* Or no slot counts on the thread's CPU. */
#define PERFTALLY_PFC_REPROGRAMMED 4 /* Someone else changed or cleared a slot's counter. */
#define PERFTALLY_PFC_UNPROVEN 8     /* A slot has never counted: a hypervisor may filter it. */
/* Which of those have happened to the calling thread since it last called this or pfcWrCfgs. */
unsigned perftally_pfc_disturbances(void);

struct perftally_error; /* In <perftally/perftally.h>. */
/* The perftally_errc of the calling thread's last failed call, or 0. `error` may be NULL. */
int perftally_pfc_last_error(struct perftally_error* error);

/* What the macros read. Not for direct use. A slot that is off has the mask 0, and the operand of a
 * counter that every CPU has. */
struct perftally_pfc_table {
  uint32_t operands[8];
  uint64_t masks[7];
};
extern struct perftally_pfc_table perftally_pfc_slots;

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

/* The bias is 32 instructions: four for each slot, two fences and two address loads. Both macros
 * clobber the same registers, so that the compiler has nothing to spill between them. They avoid
 * `do ... while (0)`, for which unoptimised clang adds a jump. {AT&T|Intel} is for -masm. */
/* clang-format off */
#define PERFTALLY_PFC_EACH(step) step(0) step(1) step(2) step(3) step(4) step(5) step(6)
#define PERFTALLY_PFC_FIND_TABLE                                                   \
  "{movq perftally_pfc_slots@GOTPCREL(%%rip), %%rsi"                               \
  "|mov rsi, [rip + perftally_pfc_slots@GOTPCREL]}\n\t"
#define PERFTALLY_PFC_READ(i)                                                      \
  "{movl 4*" #i "(%%rsi), %%ecx|mov ecx, [rsi + 4*" #i "]}\n\t"                    \
  "rdpmc\n\t"
#define PERFTALLY_PFC_SUBTRACT(i)                                                  \
  PERFTALLY_PFC_READ(i)                                                            \
  "{subl %%eax, 8*" #i "(%0)|sub [%0 + 8*" #i "], eax}\n\t"                        \
  "{sbbl %%edx, 8*" #i "+4(%0)|sbb [%0 + 8*" #i " + 4], edx}\n\t"
#define PERFTALLY_PFC_SAVE(i)                                                      \
  PERFTALLY_PFC_READ(i)                                                            \
  "{movl %%eax, 8*" #i "(%%rdi)|mov [rdi + 8*" #i "], eax}\n\t"                    \
  "{movl %%edx, 8*" #i "+4(%%rdi)|mov [rdi + 8*" #i " + 4], edx}\n\t"
#define PERFTALLY_PFC_ADD(i)                                                       \
  "{movq 8*" #i "(%1), %%rax|mov rax, [%1 + 8*" #i "]}\n\t"                        \
  "{addq 8*" #i "(%0), %%rax|add rax, [%0 + 8*" #i "]}\n\t"                        \
  "{andq 8*" #i "+32(%%rsi), %%rax|and rax, [rsi + 8*" #i " + 32]}\n\t"            \
  "{movq %%rax, 8*" #i "(%0)|mov [%0 + 8*" #i "], rax}\n\t"

/* Subtracts the counters from an array of 7. It first touches the array, so that a cache miss or
 * a page fault there is not counted. */
#define PFCSTART(counts)                                                           \
  __extension__({                                                                  \
    volatile void* const perftally_pfc_counts_ = (counts);                         \
    __asm__ __volatile__(PERFTALLY_PFC_FIND_TABLE                                  \
                         "{orq $0, (%0)|or qword ptr [%0], 0}\n\t"                 \
                         "{orq $0, 48(%0)|or qword ptr [%0 + 48], 0}\n\t"          \
                         "lfence\n\t"                                              \
                         PERFTALLY_PFC_EACH(PERFTALLY_PFC_SUBTRACT)                \
                         "lfence"                                                  \
                         : : "r"(perftally_pfc_counts_)                            \
                         : "rax", "rcx", "rdx", "rsi", "rdi", "cc", "memory");     \
  })

/* Adds the counters to the array, so that pairs accumulate, and masks any wrap. The readings go to
 * the stack first, or the compiler would load the array's address inside the region. */
#define PFCEND(counts)                                                             \
  __extension__({                                                                  \
    uint64_t perftally_pfc_saved_[7];                                              \
    volatile void* perftally_pfc_counts_;                                          \
    __asm__ __volatile__("lfence\n\t"                                              \
                         PERFTALLY_PFC_FIND_TABLE                                  \
                         "{leaq %0, %%rdi|lea rdi, %0}\n\t"                        \
                         PERFTALLY_PFC_EACH(PERFTALLY_PFC_SAVE)                    \
                         "lfence"                                                  \
                         : "=m"(perftally_pfc_saved_)                              \
                         : : "rax", "rcx", "rdx", "rsi", "rdi", "cc", "memory");   \
    perftally_pfc_counts_ = (counts);                                              \
    __asm__ __volatile__(PERFTALLY_PFC_FIND_TABLE                                  \
                         PERFTALLY_PFC_EACH(PERFTALLY_PFC_ADD)                     \
                         : : "r"(perftally_pfc_counts_), "r"(perftally_pfc_saved_) \
                         : "rax", "rsi", "cc", "memory");                          \
  })
/* clang-format on */

#endif
