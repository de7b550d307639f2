// The events for the portable names on Arm PMUv3. Rows are PortableMapping
// (src/events/machine/cpu_tables.hpp), and the first row that matches wins.
//
// A PMU accepts an event that it lacks, and reads 0. So a row matches only if sysfs lists its
// event. sysfs never lists the events from 0x40 on, so those rows name a related event in `needs`.
// clang-format off
{.name = "instructions", .cores = "arm",
 .vendor_name = "INST_RETIRED", .config = 0x0008, .source = pmu_events, .generic = true},
{.name = "cycles", .cores = "arm",
 .vendor_name = "CPU_CYCLES", .config = 0x0011, .source = pmu_events, .generic = true},
{.name = "ref-cycles", .cores = "arm",
 .vendor_name = "CNT_CYCLES", .config = 0x4004, .source = pmu_events},

{.name = "branches", .cores = "arm",
 .vendor_name = "BR_RETIRED", .config = 0x0021, .source = pmu_events},
{.name = "branches", .cores = "arm",
 .vendor_name = "PC_WRITE_RETIRED", .config = 0x000c, .source = pmu_events, .proxy = true},
{.name = "branches", .cores = "arm",
 .vendor_name = "BR_PRED", .config = 0x0012, .source = pmu_events, .proxy = true},
{.name = "branch-misses", .cores = "arm",
 .vendor_name = "BR_MIS_PRED_RETIRED", .config = 0x0022, .source = pmu_events},
{.name = "branch-misses", .cores = "arm",
 .vendor_name = "BR_MIS_PRED", .config = 0x0010, .source = pmu_events, .proxy = true},

{.name = "loads", .cores = "arm",
 .vendor_name = "LD_RETIRED", .config = 0x0006, .source = pmu_events},
{.name = "loads",
 .cores = "cortex-a55 cortex-a57 cortex-a65 cortex-a72 cortex-a73 cortex-a75 cortex-a76 "
          "cortex-a77 cortex-a78 cortex-a78c cortex-x1 cortex-x1c cortex-a510 cortex-a710 "
          "cortex-x2 neoverse-e1 neoverse-n1 neoverse-n2 neoverse-n3 neoverse-v1 neoverse-v2 "
          "neoverse-v3",
 .vendor_name = "LD_SPEC",
 .config = 0x0070, .source = pmu_events, .proxy = true, .needs = "mem_access"},
{.name = "stores", .cores = "arm",
 .vendor_name = "ST_RETIRED", .config = 0x0007, .source = pmu_events},
{.name = "stores",
 .cores = "cortex-a55 cortex-a57 cortex-a65 cortex-a72 cortex-a73 cortex-a75 cortex-a76 "
          "cortex-a77 cortex-a78 cortex-a78c cortex-x1 cortex-x1c cortex-a510 cortex-a710 "
          "cortex-x2 neoverse-e1 neoverse-n1 neoverse-n2 neoverse-n3 neoverse-v1 neoverse-v2 "
          "neoverse-v3",
 .vendor_name = "ST_SPEC",
 .config = 0x0071, .source = pmu_events, .proxy = true, .needs = "mem_access"},

{.name = "l1d-misses", .cores = "arm",
 .vendor_name = "L1D_CACHE_REFILL", .config = 0x0003, .source = pmu_events},

{.name = "llc-misses", .cores = "arm",
 .vendor_name = "LL_CACHE_MISS", .config = 0x0033, .source = pmu_events},
{.name = "llc-misses", .cores = "arm",
 .vendor_name = "LL_CACHE_MISS_RD", .config = 0x0037, .source = pmu_events, .proxy = true},
{.name = "llc-misses", .cores = "arm",
 .vendor_name = "L3D_CACHE_REFILL", .config = 0x002a, .source = pmu_events, .proxy = true},
{.name = "llc-misses", .cores = "arm",
 .vendor_name = "L2D_CACHE_REFILL", .config = 0x0017, .source = pmu_events, .proxy = true},

{.name = "dtlb-misses", .cores = "arm",
 .vendor_name = "DTLB_WALK", .config = 0x0034, .source = pmu_events, .proxy = true},
{.name = "dtlb-misses", .cores = "arm",
 .vendor_name = "L2D_TLB_REFILL", .config = 0x002d, .source = pmu_events, .proxy = true},
{.name = "dtlb-misses", .cores = "arm",
 .vendor_name = "L1D_TLB_REFILL", .config = 0x0005, .source = pmu_events, .proxy = true},
