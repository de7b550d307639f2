#include "engines/direct/task/msr_guard.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "os/descriptor.hpp"

namespace perftally::direct {
namespace {

[[noreturn]] void outlive(pid_t tool, const PmuAccess& access, os::Descriptor readiness) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  setsid();  // Out of reach of a SIGKILL for the tool's whole group.
  prctl(PR_SET_PDEATHSIG, SIGHUP);
  readiness.reset();
  while (getppid() == tool) sigwaitinfo(&all, nullptr);
  // Any claim first restores the counters that no one holds. The tool's locks on them are gone by
  // now, unless a child that it had just forked still has their descriptors.
  const auto own = PmuAccess::open(access.cpu(), access.processors());
  bool restored = false;
  for (const useconds_t pause_us : {0U, 20'000U, 300'000U}) {
    usleep(pause_us);
    restored = own && (*own)->claim({});
  }
  _exit(restored ? 0 : 1);
}

}  // namespace

MsrGuard::MsrGuard(const PmuAccess& access) {
  int ends[2];
  if (access.route() != Route::msr || pipe(ends) != 0) return;
  const os::Descriptor ours{ends[0]};
  os::Descriptor theirs{ends[1]};
  const pid_t tool = getpid();
  process_ = fork();
  if (process_ == 0) outlive(tool, access, std::move(theirs));
  theirs.reset();
  char none = 0;  // Wait: an unready guard could die with us, or run on the counted CPU.
  TEMP_FAILURE_RETRY(read(ours.get(), &none, 1));
}

MsrGuard::~MsrGuard() {
  if (process_ < 0) return;
  kill(process_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(process_, nullptr, 0));
}

}  // namespace perftally::direct
