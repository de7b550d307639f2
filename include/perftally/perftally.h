/* perftally counts what a CPU did while it ran a few lines of a program. This is its C interface.
 *
 *   perftally_error error;
 *   perftally_counters* counters = perftally_open("instructions:u,page-faults", NULL, &error);
 *   if (counters == NULL) return fprintf(stderr, "%s\n", error.cause), 1;
 *   perftally_start(counters);
 *   work();
 *   perftally_stop(counters);
 *   perftally_count count = {sizeof count};
 *   perftally_find(counters, "instructions:u", &count);
 *   if (count.status != PERFTALLY_UNAVAILABLE) printf("%" PRIu64 "\n", count.value);
 *   perftally_close(counters);
 *
 * A structure that starts with `size` may grow in later releases. Set that to its sizeof, and the
 * rest to zero. Functions that return int give 0 or a perftally_errc. */
#ifndef PERFTALLY_H
#define PERFTALLY_H

#include <perftally/edge.h>
#include <perftally/export.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum perftally_errc {
  PERFTALLY_OK,
  PERFTALLY_INVALID_ARGUMENT,
  PERFTALLY_UNKNOWN_EVENT,
  PERFTALLY_UNSUPPORTED,
  PERFTALLY_PERMISSION,
  PERFTALLY_RESOURCES,
  PERFTALLY_NOT_FOUND,
  PERFTALLY_IO
};

enum perftally_scope { PERFTALLY_SCOPE_THREAD, PERFTALLY_SCOPE_PROCESS };
enum perftally_engine {
  PERFTALLY_ENGINE_AUTO,
  PERFTALLY_ENGINE_PERF,
  PERFTALLY_ENGINE_SOFT,
  PERFTALLY_ENGINE_DIRECT
};
enum perftally_reads {
  PERFTALLY_READS_AUTO,
  PERFTALLY_READS_USER_SPACE,
  PERFTALLY_READS_SYSTEM_CALL
};

enum perftally_status {
  PERFTALLY_EXACT,
  PERFTALLY_COUNTED,
  PERFTALLY_SCALED,
  PERFTALLY_MODELLED,
  PERFTALLY_UNAVAILABLE
};

enum perftally_flag {
  PERFTALLY_PROXY = 1,
  PERFTALLY_PERTURBED = 2,
  PERFTALLY_DISTURBED = 4,
  PERFTALLY_PARTIAL = 8
};

typedef struct perftally_error {
  int code; /* perftally_errc */
  char cause[512];
  char fix[512];
} perftally_error;

typedef struct perftally_options {
  size_t size;
  int64_t scope;         /* perftally_scope */
  int64_t engine;        /* perftally_engine */
  int64_t reads;         /* perftally_reads */
  const char* event_dir; /* Intel's or Linux's JSON event tables, or NULL */
} perftally_options;

/* One event's count. The strings are never NULL. They are valid until the next region of the same
 * counters ends, or until the counters are closed. */
typedef struct perftally_count {
  size_t size;
  int32_t status; /* perftally_status. When it is unavailable, `value` and `raw` mean nothing. */
  uint32_t flags; /* perftally_flag */
  uint64_t value; /* Multiplied by `scale`, it is in `unit`. */
  uint64_t raw;   /* Before bias removal and multiplex scaling. */
  uint64_t bias;
  uint64_t enabled_ns;
  uint64_t running_ns;
  double scale;
  const char* event;
  const char* counted_as;
  const char* unit;
  const char* engine;
  const char* reason;
} perftally_count;

/* A figure that is derived from counts. Its strings are valid for as long as those of a count. */
typedef struct perftally_metric {
  size_t size;
  int32_t status;        /* perftally_status. When it is unavailable, `value` is NaN. */
  uint32_t flags;        /* perftally_flag */
  double value;          /* In `unit`: 41.5 for a top-down share of 41.5%. */
  int32_t level;         /* Its level in the top-down tree, from 1. Otherwise 0. */
  int32_t is_bottleneck; /* It is the main top-down bottleneck, or an ancestor of that. */
  const char* name;
  const char* unit;
  const char* parent;
  const char* core_type;
  const char* reason;
} perftally_metric;

typedef struct perftally_counters perftally_counters;

PERFTALLY_API const char* perftally_version(void);

/* Returns NULL on failure. `options` and `error` may be NULL. An event that this machine cannot
 * count is not an error: its counts are unavailable, with the reason. `events` may also name
 * metrics and their groups, such as "topdown". */
PERFTALLY_API perftally_counters* perftally_open(const char* events,
                                                 const perftally_options* options,
                                                 perftally_error* error);
PERFTALLY_API void perftally_close(perftally_counters* counters);
PERFTALLY_API int perftally_reads_in_user_space(const perftally_counters* counters);
/* Remarks to show the user once. Returns NULL after the last one. */
PERFTALLY_API const char* perftally_note(const perftally_counters* counters, size_t index);

/* Counts one call of `body`, except for its final return instruction. */
PERFTALLY_API void perftally_measure(perftally_counters* counters, void (*body)(void*),
                                     void* argument);

/* The counts of the last region: their number, one by its position, and one by its event's name. */
PERFTALLY_API size_t perftally_size(const perftally_counters* counters);
PERFTALLY_API int perftally_get(perftally_counters* counters, size_t index, perftally_count* count);
PERFTALLY_API int perftally_find(perftally_counters* counters, const char* event,
                                 perftally_count* count);

/* The metrics of the last region. The first function gives those that were asked for, and returns
 * PERFTALLY_NOT_FOUND after the last. The second also finds ratios of the events, such as "ipc". */
PERFTALLY_API int perftally_get_metric(perftally_counters* counters, size_t index,
                                       perftally_metric* metric);
PERFTALLY_API int perftally_find_metric(perftally_counters* counters, const char* name,
                                        perftally_metric* metric);

/* Named regions. See region.hpp for what they mean. */
typedef struct perftally_regions perftally_regions;

typedef struct perftally_region {
  size_t size;
  const char* name;
  uint64_t calls;
  size_t events;
  size_t metrics;
} perftally_region;

PERFTALLY_API int perftally_regions_configure(const char* events, const perftally_options* options,
                                              perftally_error* error);
/* Returns a copy of the totals so far. Its strings are valid until it is freed. */
PERFTALLY_API perftally_regions* perftally_regions_read(void);
PERFTALLY_API void perftally_regions_free(perftally_regions* regions);
PERFTALLY_API size_t perftally_regions_size(const perftally_regions* regions);
PERFTALLY_API int perftally_regions_get(const perftally_regions* regions, size_t index,
                                        perftally_region* region);
/* `inclusive` or `exclusive` may be NULL. */
PERFTALLY_API int perftally_regions_count(const perftally_regions* regions, size_t index,
                                          size_t event, perftally_count* inclusive,
                                          perftally_count* exclusive);
PERFTALLY_API int perftally_regions_metric(const perftally_regions* regions, size_t index,
                                           size_t metric, perftally_metric* inclusive,
                                           perftally_metric* exclusive);

/* Per-core tracking. Each call acts on the core that makes it, so pin the thread first. A count is
 * of all that runs there, in user and kernel mode. `error` may be NULL.
 * See docs/reference/tracking.md. */
enum perftally_core_event {
  PERFTALLY_CORE_INSTRUCTIONS,
  PERFTALLY_CORE_CLOCK, /* cycles */
  PERFTALLY_CORE_LOADS,
  PERFTALLY_CORE_STORES,
  PERFTALLY_CORE_CACHE_MISSES, /* llc-misses */
  PERFTALLY_CORE_TLB_MISSES    /* dtlb-misses */
};

/* `engine` is a perftally_engine: perf, direct or auto. Auto means the engine that already tracks
 * the core, or else perf. Each init needs a deinit, and the last deinit stops all tracking and
 * restores the counters. */
PERFTALLY_API int perftally_core_init(int engine, perftally_error* error);
PERFTALLY_API int perftally_core_deinit(perftally_error* error);
/* `event` is a perftally_core_event. Each start needs a stop. */
PERFTALLY_API int perftally_core_start_tracking(int event, perftally_error* error);
PERFTALLY_API int perftally_core_stop_tracking(int event, perftally_error* error);
/* The count since the first start. `flags` may be NULL: PERFTALLY_PROXY, PERFTALLY_DISTURBED. */
PERFTALLY_API int perftally_core_get_value(int event, uint64_t* value, uint32_t* flags,
                                           perftally_error* error);

/* The parts of the macros below that run outside the region. Not for direct use. */
PERFTALLY_EDGE_API const struct perftally_edge* perftally_before_start_edge(
    perftally_counters* counters);
PERFTALLY_EDGE_API void perftally_after_stop_edge(perftally_counters* counters);
PERFTALLY_EDGE_API const struct perftally_edge* perftally_enter_region(const char* name);
PERFTALLY_EDGE_API const struct perftally_edge* perftally_leave_region(void);

/* Counts what lies between the two calls, and whatever the compiler moves there. */
PERFTALLY_API void perftally_start(perftally_counters* counters);
PERFTALLY_API void perftally_stop(perftally_counters* counters);
PERFTALLY_API void perftally_region_begin(const char* name);
/* Ends the innermost region that perftally_region_begin has begun on the calling thread. */
PERFTALLY_API void perftally_region_end(void);

/* In C and C++ those four are macros, so that neither a call nor its argument lies inside the
 * region. The functions are for other languages, where the call counts as part of the region. */
#define PERFTALLY_AFTER_STOP_EDGE(statement) \
  __extension__({                            \
    PERFTALLY_STOP_EDGE();                   \
    statement;                               \
    PERFTALLY_NO_TAIL_CALL();                \
  })
#define perftally_start(counters) PERFTALLY_START_EDGE(perftally_before_start_edge(counters))
#define perftally_stop(counters) PERFTALLY_AFTER_STOP_EDGE(perftally_after_stop_edge(counters))
#define perftally_region_begin(name) \
  PERFTALLY_AFTER_STOP_EDGE(PERFTALLY_START_EDGE(perftally_enter_region(name)))
#define perftally_region_end() \
  PERFTALLY_AFTER_STOP_EDGE(PERFTALLY_START_EDGE(perftally_leave_region()))

#ifdef __cplusplus
}
#endif

#endif
