// The counters of each type of core in Intel's hybrid CPUs. Rows are HybridCounters
// (src/events/machine/cpu_tables.cpp). CPUID cannot replace this table: leaf 0xA gives only what
// the types have in common, and leaf 0x23 describes only the core that runs it. Source: the Counter
// fields of intel/perfmon.
// clang-format off
{.cores = "goldencove redwoodcove coyotecove", .general = 0xff, .fixed = 0xf},
{.cores = "lioncove cougarcove", .general = 0x3ff, .fixed = 0xf},
{.cores = "gracemont", .general = 0x3f, .fixed = 0x7},
{.cores = "crestmont", .general = 0xff, .fixed = 0x7},
{.cores = "skymont darkmont arcticwolf", .general = 0xff, .fixed = 0x77},
