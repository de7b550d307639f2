// Ways for work to leave the function `work`. The tests compile it.

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

volatile long sink;

static inline __attribute__((always_inline)) void work(long turns) {
  while (turns--) sink = turns;
}
static void (*volatile call)(long) = work;

static atomic_long queued;

static void* poll_queue(void* unused) {
  while (atomic_load(&queued) == 0) continue;
  for (long turns = queued; turns != 0; --turns) sink = turns;
  return unused;
}

__attribute__((noinline)) void delegates(long here, long there) {
  call(here);
  atomic_store(&queued, there + 1);
}

// Usage: moved SET_UP CALLS INLINED_CALLS TURNS, or moved HERE THERE
int main(int count, char** words) {
  if (count == 3) {
    pthread_t poller;
    pthread_create(&poller, NULL, poll_queue, NULL);
    // The poller's count then varies by far more than the work.
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    delegates(atol(words[1]), atol(words[2]));
    return pthread_join(poller, NULL);
  }
  for (long turns = atol(words[1]); turns != 0; --turns) sink = turns;
  const long turns = atol(words[4]);
  for (long calls = atol(words[2]); calls != 0; --calls) call(turns);
  for (long calls = atol(words[3]); calls != 0; --calls) work(turns);
  return 0;
}
