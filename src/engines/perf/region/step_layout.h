/* The field offsets that the perf engine's stubs share with C++. step.hpp asserts each of them. */
#pragma once

/* perf_event_mmap_page */
#define PAGE_LOCK 8
#define PAGE_INDEX 12
#define PAGE_OFFSET 16
#define PAGE_ENABLED 24
#define PAGE_RUNNING 32
#define PAGE_CAPABILITIES 40
#define PAGE_WIDTH_SHIFT_MULT 48
#define PAGE_TIME_OFFSET 56
#define PAGE_TIME_CYCLES 80
#define PAGE_TIME_MASK 88
#define CAP_USER_RDPMC 4
#define CAP_USER_TIME 8
#define CAP_USER_TIME_SHORT 32

#define IOCTL_EVENT_ID 0x80082407

/* ReadStep */
#define STEP_PAGE 0
#define STEP_STOP_TABLE 8
#define STEP_TOPDOWN 8
#define STEP_RECORD 16
#define STEP_START_READ 24
#define STEP_STOP_READ 32
#define STEP_FD 40
#define STEP_READ_SIZE 44
#define STEP_NEXT_IN_BATCH 48
#define STEP_EVENT_ID 56
#define STEP_HAS_INNER 60
#define STEP_HAS_OUTER 61
#define STEP_SIZE 64

/* TopdownStep */
#define TOPDOWN_SLOTS_PAGE 0
#define TOPDOWN_METRICS_PAGE 8
#define TOPDOWN_OUTERMOST 16

/* RecordHeader */
#define RECORD_RETRIED 0

/* RawRead. From PAGE_INDEX to PAGE_TIME_OFFSET, its fields lie where the page has them. */
#define RAW_RESULT 0
#define RAW_TIME_CYCLES 64
#define RAW_TIME_MASK 72
#define RAW_TICKS 80
#define RAW_SIZE 88

/* TopdownRegisters, counted from the start of the RawRead before them. */
#define RAW_OUTER_REFERENCE 88
#define RAW_METRICS 96
#define RAW_SLOTS 104
