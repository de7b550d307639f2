#include "engines/soft/ledger/service.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/kernel.hpp"

namespace perftally::soft {

Result<void> LedgerService::start(std::function<void()> on_wake) {
  on_wake_ = std::move(on_wake);
  return worker_.emplace().start([this] { reap(); });
}

void LedgerService::reap() const {
  constexpr timespec patience{.tv_nsec = 100'000'000};
  translator::Ledger& ledger = file_.ledger();
  std::uint64_t last_search_ns = os::monotonic_ns();
  for (std::uint32_t seen = 0; !stopping_;) {
    syscall(SYS_futex, &ledger.ended, FUTEX_WAIT, seen, &patience);
    seen = ledger.ended;
    if (stopping_) break;
    if (on_wake_) on_wake_();
    // Seeking killed threads takes a system call for each live one.
    const std::uint64_t now = os::monotonic_ns();
    const bool seek_killed =
        now - last_search_ns >= patience.tv_nsec || ledger.chunks_used >= file_.chunks();
    if (seek_killed) last_search_ns = now;
    reader_.reclaim(seek_killed);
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
