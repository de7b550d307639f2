// Events that count correctly on only some of the general counters. Rows are counter_rule
// (kmod/pmu/events.c), and the first row that matches wins. An event may be limited to some unit
// masks, as in "a3/08-0f", and a row to some `counter_masks`.
// clang-format off

// Sources: the Counter and CounterHTOff fields of intel/perfmon, and the constraints in Linux's
// arch/x86/events/intel/core.c, which also cover codes that have no name. The narrower one holds.
{.cores = "core2", .events = "10 14 18 a1 c9 cb", .counters = 0x1},
{.cores = "core2", .events = "11-13 19", .counters = 0x2},
{.cores = "nehalem", .events = "40-43 48 4c 4e 51-53 63", .counters = 0x3},
{.cores = "nehalem", .events = "b7", .counters = 0x4},
{.cores = "westmere", .events = "4c 4e 51 52 63", .counters = 0x3},
{.cores = "westmere", .events = "60 b3", .counters = 0x1},
{.cores = "nehalem westmere", .events = "0b/10", .counters = 0x8},

{.cores = "sandybridge ivybridge haswell broadwell skylake", .events = "c4/04 c5/04 b7 bb d0-d4",
 .counters = 0xf},
{.cores = "sandybridge ivybridge haswell broadwell", .events = "3c/02 79/02 9c ca/1e",
 .counters = 0xf},
{.cores = "sandybridge ivybridge haswell broadwell", .events = "0e/01 c2/01",
 .counter_masks = "01-ff", .counters = 0xf},
{.cores = "sandybridge ivybridge haswell broadwell", .events = "48/01", .counters = 0x4},
{.cores = "sandybridge ivybridge haswell broadwell", .events = "cd", .counters = 0x8},
{.cores = "skylake", .events = "c0/01", .counter_masks = "0a", .counters = 0xd},
{.cores = "sandybridge ivybridge haswell broadwell skylake", .events = "c0/01", .counters = 0x2},
{.cores = "sandybridge", .events = "48 a3/02-03 a3/06-07", .counters = 0x4},
{.cores = "ivybridge haswell broadwell", .events = "a3/08-0f", .counters = 0x4},
{.cores = "sandybridge ivybridge haswell broadwell", .events = "a3/02-07", .counters = 0xf},
{.cores = "ivybridge broadwell", .events = "b1/01", .counter_masks = "01-ff", .counters = 0xf},
{.cores = "haswell", .events = "b1/01 bc c9", .counters = 0xf},
{.cores = "broadwell", .events = "a0 bc c7 c9", .counters = 0xf},
{.cores = "skylake", .events = "a3/14 c6 cd", .counters = 0xf},

{.cores = "icelake", .events = "a3/04 a3/10 a3/14", .counters = 0xff},
{.cores = "icelake", .events = "03-0a 1f-28 32 48-56 60-8b a3 a8-b0 b7-bd d0-e6 ef-f4",
 .counters = 0xf},

{.cores = "goldencove redwoodcove", .events = "2e 3c a3/04 a3/10", .counters = 0xff},
{.cores = "goldencove redwoodcove", .events = "01-8f a3 d0-df", .counters = 0xf},
{.cores = "goldencove redwoodcove", .events = "a4/04 a4/08 cd/02 ce", .counters = 0x1},
{.cores = "goldencove redwoodcove", .events = "cd/01", .counters = 0xfe},

{.cores = "lioncove cougarcove coyotecove", .events = "a4/04 a4/08", .counters = 0x1},
{.cores = "lioncove cougarcove coyotecove", .events = "a4/10 b1/01", .counters = 0x8},
{.cores = "lioncove cougarcove coyotecove", .events = "cd/01", .counters = 0x3fc},
{.cores = "lioncove cougarcove coyotecove", .events = "cd/02", .counters = 0x3},
{.cores = "lioncove cougarcove coyotecove", .events = "d0/87", .counters = 0x3ff},
{.cores = "lioncove cougarcove", .events = "48 75 a3/08 a3/0c", .counters = 0x4},
{.cores = "lioncove cougarcove", .events = "20 2a/01 2b/01 d0-df e0/00", .counters = 0xf},
{.cores = "coyotecove", .events = "46/04 46/08 48 75 d0 d1 d4 d6", .counters = 0xf},

{.cores = "gracemont crestmont skymont", .events = "d0/05", .counters = 0x3},

// Source: amd_get_event_constraints_f15h in Linux's arch/x86/events/amd/core.c. Event 00 has more
// room with bits in one half of its unit mask, and 04 and 31 with one bit.
{.cores = "bulldozer",
 .events = "00/00-10 00/20 00/30 00/40 00/50 00/60 00/70 00/80 00/90 00/a0 00/b0 00/c0 00/d0 00/e0 "
           "00/f0 04/00-02 04/04 04/08 04/10 04/20 04/40 04/80",
 .counters = 0x38},
{.cores = "bulldozer", .events = "31/00-02 31/04 31/08 31/10 31/20 31/40 31/80", .counters = 0x7},
{.cores = "bulldozer", .events = "00 03 04 0b 0d 2d", .counters = 0x8},
{.cores = "bulldozer", .events = "2e", .counters = 0x9},
{.cores = "bulldozer", .events = "8f 187 188", .counters = 0x1},
{.cores = "bulldozer", .events = "00-1f 100-11f 1c0", .counters = 0x38},
{.cores = "bulldozer", .events = "1d6 1d8", .counters = 0x3f},
{.cores = "bulldozer", .events = "23 43 45 46 54 55 60-9f d0-da 160-19f 1d0-1df", .counters = 0x7},
{.cores = "bulldozer", .events = "31 a0-bf e0-ff 1a0-1bf 1e0-1ff 4e0-4ff", .counters = 0},
