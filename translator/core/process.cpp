#include "translator/core/process.hpp"

#include <linux/futex.h>
#include <sys/mman.h>

#include <csignal>
#include <ctime>

#include "translator/core/dead_threads.hpp"

namespace perftally::translator {
namespace {

// The lock word holds the address of its holder's Locked object, which identifies the holder by its
// stack. The bits above the address distinguish processes that used that stack one after another.
constexpr Word unlocked = 0;
constexpr Word contended = 1;
constexpr unsigned address_bits = 48;

/// The lock has a page to itself, for MADV_WIPEONFORK.
constinit struct alignas(page_size) {
  std::atomic<Word> state;  ///< Its low half is the futex.
  std::atomic<bool> taken_before;
} the_lock{};

}  // namespace

constinit Process process{};

Locked::Locked() {
  const Word self = address_of(this) | process.sharers << address_bits;
  // A translation takes about as long as these spins, and far less than a sleep.
  for (int spin = 0; spin < 100; ++spin) {
    Word expected = unlocked;
    if (the_lock.state.compare_exchange_weak(expected, self)) return;
    relax_cpu();
  }
  for (;;) {
    Word seen = the_lock.state;
    const bool abandoned =
        seen != unlocked && owner_of_stack_has_died(seen & ((Word{1} << address_bits) - 1));
    if (seen == unlocked || abandoned) {
      if (!the_lock.state.compare_exchange_strong(seen, self | contended)) continue;
      if (abandoned) repair_after_death(*this);
      return;
    }
    // Wait with a time-out, because a holder that is killed wakes nobody.
    constexpr timespec patience{.tv_nsec = 20'000'000};
    if (the_lock.state.compare_exchange_strong(seen, seen | contended))
      sys(SYS_futex, &the_lock.state, FUTEX_WAIT_PRIVATE, seen | contended, &patience);
  }
}

Locked::~Locked() {
  if ((the_lock.state.exchange(unlocked) & contended) != 0) {
    sys(SYS_futex, &the_lock.state, FUTEX_WAKE_PRIVATE, 1);
  }
}

void Locked::reset() { the_lock.state = unlocked; }

void Locked::clear_on_fork() { sys(SYS_madvise, &the_lock, page_size, MADV_WIPEONFORK); }

bool Locked::first_in_process() const { return !the_lock.taken_before.exchange(true); }

bool Locked::was_taken_in_process() { return the_lock.taken_before; }

void map_ledger(int descriptor) {
  pad_image();
  process.ledger = pointer<Ledger>(map_file_apart(descriptor, sizeof(Ledger)));
  if (process.ledger == nullptr) give_up_for_memory();
}

void stop_for_memory() { process.stopped = NativeReason::no_memory; }

void give_up_for_memory() {
  give_up("the translator is refused memory; raise ulimit -v and ulimit -d, in the command too",
          NativeReason::no_memory);
}

void give_up(const char* reason, NativeReason why) {
  if (process.start_natively != nullptr) process.start_natively(why);
  if (process.launched()) {
    TextWriter{process.ledger->failure} << reason;
  } else {
    char line[256];
    TextWriter{line} << "perftally: " << reason << "\n";
    sys(SYS_write, 2, line, __builtin_strlen(line));
  }
  // A seccomp filter can make getpid fail, and to kill(2), -1 means every process.
  if (const long self = sys(SYS_getpid); self > 0) sys(SYS_kill, self, SIGKILL);
  for (;;) sys(SYS_exit_group, 128 + SIGKILL);  // The init process of a namespace survives SIGKILL.
}

}  // namespace perftally::translator
