#include "translator/core/dead_threads.hpp"

#include <linux/futex.h>

#include <cerrno>

#include "translator/core/code_cache.hpp"
#include "translator/core/code_map.hpp"

namespace perftally::translator {
namespace {

/// kill(2) cannot tell a zombie from a live thread, but locking a priority-inheriting futex that
/// the thread owns can.
bool has_exited(int tid) {
  int futex = tid;
  return tid != 0 && sys(SYS_futex, &futex, FUTEX_TRYLOCK_PI_PRIVATE, 0, 0) == -ESRCH;
}

}  // namespace

bool has_died(const Thread& thread) {
  if (process.sharers == 0) return false;
  if (const Word left = thread.serial_that_left; left != 0 && left == thread.serial) return true;
  const Thread* caller = thread_with_stack(address_of(__builtin_frame_address(0)));
  const bool caller_is_guest = caller != nullptr && caller->shares_only_memory;
  const Word own_namespace = caller != nullptr ? caller->pid_namespace : 0;
  return (thread.shares_only_memory || caller_is_guest) && thread.pid_namespace == own_namespace &&
         has_exited(thread.tid);
}

bool owner_of_stack_has_died(Address address) {
  const Thread* owner = process.sharers != 0 ? thread_with_stack(address) : nullptr;
  return owner != nullptr && has_died(*owner);
}

void repair_after_death(const Locked& lock) {
  code_map(lock).repair();
  flush_code_cache(lock);
}

}  // namespace perftally::translator
