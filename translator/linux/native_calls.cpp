#include "translator/linux/native_calls.hpp"

#include <sys/mman.h>

#include "translator/core/library/audit.hpp"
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
    with_lock_natively([&](const Locked& lock) {
      forget_loaded_code(lock, named);
      forget_loaded_code(lock, mapped);
      action();
    });
  }
};

long change_mappings(const SystemCall& call) {
  Affected affected{call};
  long result = 0;
  if (affected.may_be_translated()) {
    affected.forget([&] { result = call.make(); });
    return result;
  }
  result = call.make();
  if (call.number == SYS_mmap && !failed(result)) {
    affected.mapped = Affected::pages(static_cast<Address>(result), call.arguments[1]);
    // A new library may bring a runtime that installs its handlers without libc, as Go's does.
    if ((call.integer(2) & PROT_EXEC) != 0 && (call.integer(3) & MAP_ANONYMOUS) == 0) {
      request_survey();
      request_audit();
    }
  }
  // Another thread may have found code there just before the call.
  if (affected.may_be_translated()) affected.forget([] {});
  return result;
}

}  // namespace

NativeResult make_native_call(const SystemCall* call) {
  const Word* arguments = call->arguments;
  if (call->number == SYS_rt_sigaction)
    return {change_signal_action(call->integer(0), arguments[1], arguments[2], arguments[3])};
  const bool opens = call->number == SYS_openat || call->number == SYS_openat2 ||
                     call->number == old_call::open || call->number == old_call::creat;
  if (!opens) return {change_mappings(*call)};
  before_path_call_in_library(*call);
  return {.value = call->number, .is_left_to_libc = 1};
}

void before_opening_to_write(int directory, Address path) {
  struct stat file {};
  if (is_loaded_code_trusted() && sys(SYS_newfstatat, directory, path, &file, 0) == 0 &&
      may_hold_loaded_code(file) && Locked::was_taken_in_process())
    with_lock_natively(distrust_loaded_code);
}

}  // namespace perftally::translator
