#include "translator/process.hpp"

#include <linux/futex.h>
#include <sys/mman.h>

#include <csignal>

namespace perftally::translator {
namespace {

enum : std::uint32_t { unlocked, locked, contended };

/// Has a page to itself, for MADV_WIPEONFORK.
constinit struct alignas(page_size) {
  std::atomic<std::uint32_t> state;
  bool taken_before;
} the_lock{};

}  // namespace

Process process;

Locked::Locked() {
  // A translation takes about as long as these spins, and far less than a sleep.
  for (int spin = 0; spin < 100; ++spin) {
    std::uint32_t expected = unlocked;
    if (the_lock.state.compare_exchange_weak(expected, locked)) return;
    __builtin_ia32_pause();
  }
  while (the_lock.state.exchange(contended) != unlocked) {
    sys(SYS_futex, &the_lock.state, FUTEX_WAIT_PRIVATE, contended, 0);
  }
}

Locked::~Locked() {
  if (the_lock.state.exchange(unlocked) == contended) {
    sys(SYS_futex, &the_lock.state, FUTEX_WAKE_PRIVATE, 1);
  }
}

void Locked::reset() { the_lock.state = unlocked; }

void Locked::clear_on_fork() { sys(SYS_madvise, &the_lock, page_size, MADV_WIPEONFORK); }

bool Locked::first_in_process() const {
  const bool first = !the_lock.taken_before;
  the_lock.taken_before = true;
  return first;
}

void give_up(const char* reason) {
  if (process.launched()) {
    TextWriter{process.ledger->failure} << reason;
  } else {
    char line[256];
    TextWriter{line} << "perftally: " << reason << "\n";
    sys(SYS_write, 2, line, __builtin_strlen(line));
  }
  sys(SYS_kill, sys(SYS_getpid), SIGKILL);
  for (;;) sys(SYS_exit_group, 128 + SIGKILL);  // The first process of a namespace gets here.
}

}  // namespace perftally::translator
