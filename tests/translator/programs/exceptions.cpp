// Unwinding, which reads return addresses from the stack.

#include <pthread.h>

#include <stdexcept>
#include <string>

#include "scenario.h"

namespace {

int unwound = 0;

struct Guard {
  ~Guard() { ++unwound; }
};

void throw_from(int depth) {
  const Guard guard;
  if (depth == 0) throw std::runtime_error{"thrown"};
  throw_from(depth - 1);
}

}  // namespace

SCENARIO(exceptions_are_caught) {
  for (int round = 0; round < 100; ++round) {
    try {
      try {
        throw_from(9);
      } catch (const std::logic_error&) {
        fail("the right handler runs", __FILE__, __LINE__);
      } catch (...) {
        throw;
      }
    } catch (const std::exception& error) {
      CHECK(std::string{error.what()} == "thrown");
    }
  }
  CHECK(unwound == 1000);
}

SCENARIO(uncaught_exception_aborts) {
  CHECK(status_of_fork([] { throw_from(3); }) == 134);
}

SCENARIO(thread_exit_runs_destructors) {
  pthread_t thread;
  const auto body = [](void* result) -> void* {
    const Guard guard;
    pthread_exit(result);
  };
  CHECK(pthread_create(&thread, nullptr, body, nullptr) == 0);
  CHECK(pthread_join(thread, nullptr) == 0 && unwound == 1);
}
