#include "translator/linux/memory_limits.hpp"

#include <sys/mman.h>

#include <cerrno>

#include "translator/core/code_cache.hpp"
#include "translator/core/dispatch.hpp"
#include "translator/linux/files.hpp"
#include "translator/support/line_reader.hpp"
#include "translator/support/memory.hpp"

namespace perftally::translator {
namespace {

constexpr int data = PROT_READ | PROT_WRITE;
/// Memory kept free for the stack to grow into, and for the translator's next allocations.
constexpr Word spare = Word{16} << 20;

/// How much more memory the call asks for.
Word growth_of(const SystemCall& call) {
  const Word* arguments = call.arguments;
  const auto beyond = [](Word wanted, Word present) {
    return wanted > present ? wanted - present : 0;
  };
  switch (call.number) {
    case SYS_mmap:
      return (arguments[3] & MAP_FIXED) == 0 || (arguments[2] & PROT_WRITE) != 0 ? arguments[1] : 0;
    case SYS_mprotect:
      return (arguments[2] & PROT_WRITE) != 0 ? arguments[1] : 0;
    case SYS_mremap:
      return beyond(arguments[2], arguments[1]);
    case SYS_brk:
      return beyond(arguments[0], static_cast<Word>(sys(SYS_brk, 0)));
    default:
      return 0;
  }
}

[[noreturn]] void make_call_natively(Thread& thread) {
  postpone_system_call(thread);
  stop_translating(thread, NativeReason::no_memory);
}

/// Visits the program's mappings, and the few small ones of ours that cannot be told from them.
template <class Visitor>
void for_each_mapping_of_program(const RangeSet& ours, Visitor visit) {
  for_each_line<256>("/proc/thread-self/maps", [&](const char* line) {
    if (after(base_name(line), "memfd:perftally-ledger") != nullptr) return true;
    Address at = take_number(line, 16);
    const Address end = take_number(++line, 16);
    while (at < end) {
      Range part{at, end};
      if (!ours.holds(at, part)) visit(part.start, part.end - part.start);
      at = part.end;
    }
    return true;
  });
}

}  // namespace

long lock_all_memory(const SystemCall& call) {
  const int flags = call.integer(0);
  const long result = call.make();
  if (result != -ENOMEM) return result;
  const Locked lock;
  static constinit RangeSet ours;
  for (const Range range : reserved_memory()) ours.add(range);
  ours.add(own_image());
  ours.add(code_cache(lock).branch_table().memory());
  Word total = 0;
  for_each_mapping_of_program(ours, [&total](Address /*start*/, Word size) { total += size; });
  if (total == 0 || total > limit_on(RLIMIT_MEMLOCK).rlim_cur) return result;
  for_each_mapping_of_program(ours, [flags](Address start, Word size) {
    sys(SYS_mlock2, start, size, (flags & MCL_ONFAULT) != 0 ? MLOCK_ONFAULT : 0);
  });
  return (flags & MCL_FUTURE) != 0 ? sys(SYS_mlockall, flags & ~MCL_CURRENT) : 0;
}

bool sets_memory_limit(const SystemCall& call) {
  const bool is_prlimit = call.number == SYS_prlimit64;
  const int resource = call.integer(is_prlimit ? 1 : 0);
  return process.launched() && (resource == RLIMIT_AS || resource == RLIMIT_DATA) &&
         call.arguments[is_prlimit ? 2 : 1] != 0;
}

void note_memory_limit(Thread& thread) {
  // A vfork child has limits of its own, which are checked when it execs.
  if (thread.shares_only_memory) return;
  process.limits_memory = memory_limit() != RLIM_INFINITY;
  if (!process.limits_memory || has_room_for(spare, data)) return;
  thread.in_cache = false;
  stop_translating(thread, NativeReason::no_memory);
}

void make_room_for_call(Thread& thread, const SystemCall& call) {
  const Word size = growth_of(call);
  if (size == 0) return;
  const bool writes = call.number != SYS_mmap || (call.arguments[2] & PROT_WRITE) != 0;
  const int protection = writes ? data : PROT_NONE;
  if (has_room_for(size + spare, protection)) return;
  // A request that is far too large fails natively as well, so going native would not help.
  if (size <= translator_footprint || has_room_for(size - translator_footprint, protection))
    make_call_natively(thread);
}

void make_room_for_child(Thread& thread) {
  if (!has_room_for(spare, data)) make_call_natively(thread);
}

}  // namespace perftally::translator
