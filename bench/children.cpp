// Usage: children threads|forks COUNT
// Starts threads or processes that end at once, one after another.

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>

int main(int count, char** words) {
  if (count != 3) {
    std::fputs("usage: children threads|forks COUNT\n", stderr);
    return 2;
  }
  const bool forks = std::string_view{words[1]} == "forks";
  for (long left = std::atol(words[2]); left > 0; --left) {
    if (!forks) {
      std::thread{[] {}}.join();
    } else if (fork() == 0) {
      _exit(0);
    } else if (wait(nullptr) < 0) {
      return 1;
    }
  }
}
