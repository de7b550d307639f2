// Usage: many_threads ENDED WAITING COMMAND...
// Starts and joins ENDED threads one by one, and starts WAITING more that stay. Then it runs the
// command as its child.

#include <pthread.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void* run(void* stays) {
  if (stays != NULL) pause();
  return NULL;
}

int main(int count, char** words) {
  if (count < 4) return 2;
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 17);
  pthread_t thread = 0;
  for (long left = strtol(words[1], NULL, 10); left > 0; --left) {
    if (pthread_create(&thread, &small, run, NULL) != 0) return 1;
    pthread_join(thread, NULL);
  }
  for (long left = strtol(words[2], NULL, 10); left > 0; --left) {
    if (pthread_create(&thread, &small, run, words) != 0) return 1;
  }
  pid_t child = 0;
  if (posix_spawnp(&child, words[3], NULL, NULL, words + 3, environ) != 0) return 1;
  return waitpid(child, NULL, 0) == child ? 0 : 1;
}
