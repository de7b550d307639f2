#include "scenario.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

char** words;

static struct {
  const char* name;
  void (*run)(void);
} scenarios[200];
static int scenario_count;

void add_scenario(const char* name, void (*run)(void)) {
  CHECK(scenario_count < (int)(sizeof scenarios / sizeof *scenarios));
  scenarios[scenario_count].name = name;
  scenarios[scenario_count++].run = run;
}

void fail(const char* check, const char* file, int line) {
  printf("%s:%d: not so: %s (errno %d)\n", file, line, check, errno);
  _exit(1);
}

void skip(const char* reason) {
  puts(reason);
  _exit(77);
}

int status_of(pid_t child) {
  int status = 0;
  CHECK(waitpid(child, &status, 0) == child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int status_of_fork(void (*body)(void)) {
  const pid_t child = fork();
  if (child != 0) return status_of(child);
  body();
  _exit(0);
}

static void closing_loop(void) {
  puts(CLOSING_LINE);
  int sum = 0;
  while (__atomic_add_fetch(&sum, 1, __ATOMIC_SEQ_CST) < closing_atomics) continue;
}

int main(int count, char** arguments) {
  words = arguments;
  setvbuf(stdout, NULL, _IONBF, 0);
  for (int index = 0; index < scenario_count; ++index) {
    if (count == 1) {
      puts(scenarios[index].name);
    } else if (strcmp(arguments[1], scenarios[index].name) == 0) {
      atexit(closing_loop);  // In whichever thread ends last.
      scenarios[index].run();
      return 0;
    }
  }
  return count == 1 ? 0 : 2;
}
