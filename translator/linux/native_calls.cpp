#include "translator/linux/native_calls.hpp"

#include <sys/mman.h>

#include "translator/core/library/loaded_code.hpp"
#include "translator/linux/signals/signal_actions.hpp"
#include "translator/linux/signals/signals.hpp"

namespace perftally::translator {
namespace {

/// The pages whose contents a call may change or move.
struct Affected {
  Range named{};
  Range mapped{};

  explicit Affected(const SystemCall& call) {
    const Word* arguments = call.arguments;
    if (call.number != SYS_mmap || (call.integer(3) & MAP_FIXED) != 0)
      named = pages(arguments[0], arguments[1]);
    if (call.number == SYS_mremap && (call.integer(3) & MREMAP_FIXED) != 0)
      mapped = pages(arguments[4], arguments[2]);
  }

  static Range pages(Address start, Word size) { return {start, start + page_ceiling(size)}; }

  /// A forked child discards all translations when it first attaches a thread.
  [[nodiscard]] bool may_be_translated() const {
    return (may_overlap_loaded_code(named) || may_overlap_loaded_code(mapped)) &&
           Locked::was_taken_in_process();
  }

  /// Drops the translations, and then runs `action` before anything is translated again.
  template <class Action>
  void forget(Action action) const {
    const SignalSet mask = block_all_signals();  // A handler might want the lock too.
    {
      const Locked lock;
      forget_loaded_code(lock, named);
      forget_loaded_code(lock, mapped);
      action();
    }
    sys(SYS_rt_sigprocmask, SIG_SETMASK, &mask, 0, sizeof mask);
  }
};

}  // namespace

long make_native_call(const SystemCall* call) {
  const Word* arguments = call->arguments;
  if (call->number == SYS_rt_sigaction)
    return change_signal_action(call->integer(0), arguments[1], arguments[2], arguments[3]);
  Affected affected{*call};
  long result = 0;
  if (affected.may_be_translated()) {
    affected.forget([&] { result = call->make(); });
    return result;
  }
  result = call->make();
  if (call->number == SYS_mmap && !failed(result)) {
    affected.mapped = Affected::pages(static_cast<Address>(result), arguments[1]);
    if ((call->integer(2) & PROT_EXEC) != 0) request_survey();
  }
  // Another thread may have found code there just before the call.
  if (affected.may_be_translated()) affected.forget([] {});
  return result;
}

}  // namespace perftally::translator
