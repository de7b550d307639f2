#include "translator/signal_actions.hpp"

#include <cerrno>

#include "translator/accounts.hpp"
#include "translator/switch.hpp"

namespace perftally::translator {
namespace {

constexpr int last_signal = 64;
constexpr Address ignore = 1;
constexpr Word has_restorer = 0x04000000;
/// Those that we may change. The kernel keeps the others as the program gave them.
constexpr Word own_flags = SA_SIGINFO | SA_RESETHAND | SA_ONSTACK | has_restorer;

Handler handlers[TRAMPOLINE_COUNT];
std::size_t handler_count;
SignalSet ever_wrapped;

bool is_trampoline(Address address) {
  return address - address_of(trampolines) < Address{TRAMPOLINE_COUNT} * TRAMPOLINE_SIZE;
}

Address trampoline_for(const Locked& /*lock*/, Handler handler) {
  std::size_t index = 0;
  while (index < handler_count && handlers[index] != handler) {
    ++index;
  }
  if (index == TRAMPOLINE_COUNT) give_up("the program has over a thousand signal handlers");
  if (index == handler_count) handlers[handler_count++] = handler;
  return address_of(trampolines) + index * TRAMPOLINE_SIZE;
}

long set_action(int signal, const SignalAction* wanted, SignalAction* old) {
  return sys(SYS_rt_sigaction, signal, wanted, old, sizeof(SignalSet));
}

SignalAction as_program_sees(SignalAction action) {
  if (!is_trampoline(action.handler)) return action;
  const Handler& handler = handler_behind(action.handler);
  action.handler = handler.function;
  action.flags = (action.flags & ~own_flags) | handler.flags;
  if (action.restorer == address_of(restorer)) action.restorer = 0;
  return action;
}

SignalAction as_kernel_needs(const Locked& lock, int signal, SignalAction action) {
  action = as_program_sees(action);
  const bool is_default = action.handler == 0;
  const bool catches_crash = process.launched() && (set_of(signal) & fault_signals) != 0;
  if (action.handler == ignore || (is_default && !catches_crash)) return action;
  ever_wrapped |= set_of(signal);
  Handler handler{.function = action.handler, .flags = action.flags & own_flags};
  if (catches_crash && (action.flags & SA_RESETHAND) != 0) {
    handler.after_reset = trampoline_for(lock, {.flags = handler.flags});
  }
  action.handler = trampoline_for(lock, handler);
  // A deferred signal is delivered twice, so the kernel must not reset its handler.
  action.flags = (action.flags | SA_SIGINFO) & ~Word{SA_RESETHAND};
  if (is_default) action.flags |= SA_ONSTACK | has_restorer;
  if (is_default && action.restorer == 0) action.restorer = address_of(restorer);
  return action;
}

/// Code that was translated until now took no care of what a fault's handler would see.
void expect_faults(const Locked& lock) {
  if (process.handles_faults) return;
  process.handles_faults = true;
  flush_code_cache(lock);
}

}  // namespace

const Handler& handler_behind(Address trampoline) {
  return handlers[(trampoline - address_of(trampolines)) / TRAMPOLINE_SIZE];
}

Address unwrapped(Address pc) { return is_trampoline(pc) ? handler_behind(pc).function : pc; }

long change_signal_action(int signal, Address wanted, Address old, Word set_size) {
  if (set_size != sizeof(SignalSet)) return -EINVAL;
  if (wanted != 0 && !readable(wanted, sizeof(SignalAction))) return -EFAULT;
  if (signal < 1 || signal > last_signal) return -EINVAL;
  SignalAction action{};
  if (wanted != 0) {
    const Locked lock;
    action = *pointer<SignalAction>(wanted);
    const bool memory_or_arithmetic = signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE;
    if (memory_or_arithmetic && action.handler > ignore) expect_faults(lock);
    action = as_kernel_needs(lock, signal, action);
  }
  const long result =
      set_action(signal, wanted != 0 ? &action : nullptr, pointer<SignalAction>(old));
  if (result == 0 && old != 0)
    *pointer<SignalAction>(old) = as_program_sees(*pointer<SignalAction>(old));
  return result;
}

void reset_signal_action(int signal, Address trampoline) {
  SignalAction action{};
  set_action(signal, nullptr, &action);
  if (trampoline == 0) action = as_program_sees(action);
  action.handler = trampoline;
  set_action(signal, &action, nullptr);
}

void catch_fatal_faults(const Locked& lock) {
  for (int signal = 1; signal <= SIGSEGV; ++signal) {
    if ((set_of(signal) & fault_signals) == 0) continue;
    SignalAction action{};
    set_action(signal, nullptr, &action);
    action = as_kernel_needs(lock, signal, action);
    set_action(signal, &action, nullptr);
  }
}

bool wrap_signal_actions(const Locked& lock) {
  bool found = false;
  for (int signal = 1; signal <= last_signal; ++signal) {
    SignalAction action{};
    set_action(signal, nullptr, &action);
    if (action.handler <= ignore || is_trampoline(action.handler)) continue;
    action = as_kernel_needs(lock, signal, action);
    set_action(signal, &action, nullptr);
    found = true;
  }
  return found;
}

void unwrap_signal_actions(const Locked& /*lock*/) {
  for (int signal = 1; signal <= last_signal; ++signal) {
    SignalAction action{};
    if ((ever_wrapped & set_of(signal)) == 0) continue;
    set_action(signal, nullptr, &action);
    if (!is_trampoline(action.handler)) continue;
    action = as_program_sees(action);
    set_action(signal, &action, nullptr);
  }
}

}  // namespace perftally::translator
