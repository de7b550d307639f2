// Events that only some of the general counters can count. Rows are CounterRule
// (src/events/cpu_tables.hpp). The first row that matches wins.
// clang-format off

// Source: the Counter and CounterHTOff fields of intel/perfmon. A row allows what any of the
// event's unit masks allows, but d0 follows its masks for loads and stores.
{.cores = "westmere", .events = "4c 4e 51 52 63", .counters = 0x3},
{.cores = "westmere", .events = "60 b3", .counters = 0x1},
{.cores = "sandybridge", .events = "9c b7 bb d0 d1 d2 d3 d4", .counters = 0xf},
{.cores = "sandybridge ivybridge haswell broadwell", .events = "cd", .counters = 0x8},
{.cores = "ivybridge", .events = "9c b7 bb d0 d1 d2 d3", .counters = 0xf},
{.cores = "haswell", .events = "9c b7 bb bc c9 d0 d1 d2 d3", .counters = 0xf},
{.cores = "broadwell", .events = "9c a0 b7 bb bc c7 c9 d0 d1 d2 d3", .counters = 0xf},
{.cores = "skylake", .events = "b7 bb c6 cd d0 d1 d2 d3 d4", .counters = 0xf},
{.cores = "icelake",
 .events = "03 07 08 24 28 32 48 49 4c 51 54 55 56 60 63 79 80 83 85 87 a8 ab b0 b7 bb bd d0 d1 "
           "d2 d3 d4 e6 ef f0 f1 f2 f4",
 .counters = 0xf},
{.cores = "goldencove",
 .events = "03 11 12 13 20 21 23 24 25 26 27 28 2a 2b 2c 2d 40 42 43 44 47 48 4c 51 54 60 61 75 "
           "76 79 80 83 87 d0 d1 d2 d3 d4",
 .counters = 0xf},
{.cores = "redwoodcove",
 .events = "03 11 12 13 20 21 23 24 25 26 2a 2b 2c 2d 40 42 43 44 47 48 4c 51 54 60 61 75 76 79 "
           "80 83 87 d0 d1 d2 d3 d4",
 .counters = 0xf},
{.cores = "lioncove cougarcove", .events = "20 d0 d1 d2 d3 d4", .counters = 0xf},
{.cores = "lioncove cougarcove", .events = "48 75", .counters = 0x4},
{.cores = "coyotecove", .events = "48 75 d0 d1 d4 d6", .counters = 0xf},

// Source: amd_get_event_constraints_f15h in Linux's arch/x86/events/amd/core.c.
{.cores = "bulldozer", .events = "03 0b 0d 2d", .counters = 0x8},
{.cores = "bulldozer", .events = "2e", .counters = 0x9},
{.cores = "bulldozer", .events = "8f 187 188", .counters = 0x1},
{.cores = "bulldozer", .events = "00-1f 1c0", .counters = 0x38},
{.cores = "bulldozer", .events = "23 31 43 45 46 54 55 60-9f d0-da", .counters = 0x7},
