// Intel's architectural events, in the order of their bits in CPUID leaves 0xA and 0x23. Rows are
// ArchitecturalEvent (src/events/machine/cpu_tables.cpp). Sources: arch/x86/events/intel/core.c for
// the first seven, and intel/perfmon for the codes of the others.
//
// Older cores may use one of the later codes for a different event. Such a row lists the cores on
// which the code is the architectural event.
// clang-format off
{.code = 0x003c, .generic = PERF_COUNT_HW_CPU_CYCLES},
{.code = 0x00c0, .generic = PERF_COUNT_HW_INSTRUCTIONS},
{.code = 0x013c, .generic = PERF_COUNT_HW_BUS_CYCLES},
{.code = 0x4f2e, .generic = PERF_COUNT_HW_CACHE_REFERENCES},
{.code = 0x412e, .generic = PERF_COUNT_HW_CACHE_MISSES},
{.code = 0x00c4, .generic = PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
{.code = 0x00c5, .generic = PERF_COUNT_HW_BRANCH_MISSES},
// Top-down: slots, back-end bound, bad speculation, front-end bound, retiring.
{.code = 0x01a4, .cores = "icelake goldencove redwoodcove lioncove cougarcove coyotecove"},
{.code = 0x02a4, .cores = "redwoodcove lioncove cougarcove coyotecove skymont darkmont arcticwolf"},
{.code = 0x0073, .cores = "skymont darkmont arcticwolf"},
{.code = 0x019c, .cores = "redwoodcove lioncove cougarcove coyotecove skymont darkmont arcticwolf"},
{.code = 0x02c2, .cores = "redwoodcove lioncove cougarcove coyotecove skymont darkmont arcticwolf"},
// Branch records inserted.
{.code = 0x01e4, .cores = "lioncove cougarcove coyotecove skymont darkmont arcticwolf"},
