#include "translator/tools/pmu/sampling/sampling.hpp"

#include <fcntl.h>
#include <poll.h>

#include <cerrno>

#include "translator/linux/signals/signal_actions.hpp"
#include "translator/tools/pmu/descriptors.hpp"

namespace perftally::translator::pmu {
namespace {

/// kill(-1) would signal every process, not group 1. So only a member of that group can signal it.
void signal_group(int group, int signal) {
  if (group > 1) sys(SYS_kill, -group, signal);
  if (group == 1 && sys(SYS_getpgid, 0) == 1) sys(SYS_kill, 0, signal);
}

/// Sends the overflow signal, as the kernel's kill_fasync does. `reason` is POLL_IN or POLL_HUP.
void signal_owner(const Signalling& to, int reason) {
  if (!to.on || to.owner == 0) return;
  const int signal = to.signal != 0 ? to.signal : SIGIO;
  if (to.owner_type == F_OWNER_PGRP) return signal_group(to.owner, signal);

  const long own_pid = sys(SYS_getpid);
  const long own_tid = sys(SYS_gettid);
  const bool to_self = to.owner == (to.owner_type == F_OWNER_TID ? own_tid : own_pid);
  const bool has_own_codes =
      (set_of(signal) & (fault_signals | set_of(SIGCHLD) | set_of(SIGSYS))) != 0;
  siginfo_t info{};
  info.si_signo = signal;
  // The kernel accepts its own si_code values only in a signal that a thread sends to itself.
  info.si_code = !to_self || has_own_codes ? SI_SIGIO : to.signal != 0 ? reason : SI_KERNEL;
  info.si_band = reason == POLL_IN ? POLLIN | POLLRDNORM : POLLHUP | POLLERR;
  info.si_fd = to.descriptor;
  if (to.owner_type == F_OWNER_PID) {
    sys(SYS_rt_sigqueueinfo, to_self ? own_tid : to.owner, signal, &info);
  } else if (sys(SYS_rt_tgsigqueueinfo, own_pid, to.owner, signal, &info) == -ESRCH) {
    sys(SYS_rt_sigqueueinfo, to.owner, signal, &info);  // A thread of another process.
  }
}

std::uint32_t cpu_time() { return static_cast<std::uint32_t>(time_on(CLOCK_THREAD_CPUTIME_ID)); }

/// The period that would have given the wanted frequency, within a factor of 4 of the last one.
Word period_for_frequency(const Counter& counter, Word frequency) {
  constexpr Word shortest = 1000;  // Else the program might do nothing but handle signals.
  const Word elapsed = cpu_time() - counter.period_began_ns;
  const Word wanted = 1'000'000'000 / frequency;
  if (counter.period_began_ns == 0) return counter.period;
  const Word period = elapsed > 4 * wanted    ? counter.period / 4
                      : elapsed <= wanted / 4 ? counter.period * 4
                                              : counter.period * wanted / elapsed;
  return period < shortest ? shortest : period;
}

}  // namespace

void note_signalling(OpenEvent& event, int descriptor) {
  Signalling& to = event.signalling;
  f_owner_ex owner{};
  sys(SYS_fcntl, descriptor, F_GETOWN_EX, &owner);
  const bool on = (sys(SYS_fcntl, descriptor, F_GETFL) & O_ASYNC) != 0;
  to = {.owner_type = owner.type,
        .owner = owner.pid,
        .signal = static_cast<int>(sys(SYS_fcntl, descriptor, F_GETSIG)),
        .descriptor = to.on ? to.descriptor : descriptor,
        .on = on};
}

void overflow(LockedTable& locked, Counter& counter) {
  OpenEvent& event = event_of(counter);
  Sampling& sampling = event.sampling;
  const perf_event_attr& asked = event.attributes;
  const Word next_period =
      asked.freq != 0 ? period_for_frequency(counter, asked.sample_freq) : asked.sample_period;
  const int descriptor = descriptor_of(locked, event);
  record_sample(locked, counter, descriptor);

  counter.period = next_period;
  counter.until_overflow += static_cast<std::int64_t>(next_period);
  const bool reached_limit = sampling.limit == 1;
  if (sampling.limit != 0) --sampling.limit;
  if (reached_limit) {
    update_group(locked, event);
    set_enabled(locked, event, false);
    sys(SYS_ioctl, descriptor, PERF_EVENT_IOC_DISABLE, 0);
    if (counter.until_overflow <= 0)
      counter.until_overflow = static_cast<std::int64_t>(next_period);
  }
  signal_owner(event.signalling, reached_limit ? POLL_HUP : POLL_IN);
  if (asked.freq != 0) counter.period_began_ns = cpu_time();
}

}  // namespace perftally::translator::pmu
