#include "engines/soft/ledger/service.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/kernel.hpp"

namespace perftally::soft {

Result<void> LedgerService::start(std::function<void()> on_wake) {
  on_wake_ = std::move(on_wake);
  return worker_.emplace().start([this] { serve(); });
}

void LedgerService::serve() const {
  constexpr timespec poll_interval{.tv_nsec = 100'000'000};
  translator::Ledger& ledger = file_.ledger();
  std::uint64_t last_search_ns = os::monotonic_ns();
  for (std::uint32_t seen = 0; !stopping_;) {
    syscall(SYS_futex, &ledger.ended, FUTEX_WAIT, seen, &poll_interval);
    seen = ledger.ended;
    if (stopping_) break;
    if (on_wake_) on_wake_();
    // Finding killed threads costs a system call for each live thread, so it is done seldom.
    const std::uint64_t now = os::monotonic_ns();
    const bool find_killed =
        now - last_search_ns >= poll_interval.tv_nsec || ledger.chunks_used >= file_.chunks();
    if (find_killed) last_search_ns = now;
    reader_.reclaim(find_killed);
  }
}

void LedgerService::stop() {
  translator::Ledger& ledger = file_.ledger();
  ledger.closed = true;
  if (!worker_) return;
  stopping_ = true;
  ++ledger.ended;
  syscall(SYS_futex, &ledger.ended, FUTEX_WAKE, 1);
  worker_.reset();
}

}  // namespace perftally::soft
