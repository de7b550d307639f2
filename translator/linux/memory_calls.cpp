// Each call is made under the lock, so that no thread translates code that is being removed.

#include "translator/linux/memory_calls.hpp"

#include <linux/magic.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/statfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include "translator/core/code_cache.hpp"
#include "translator/core/code_files.hpp"
#include "translator/core/code_map.hpp"
#include "translator/core/hooks.hpp"
#include "translator/core/library/loaded_code.hpp"
#include "translator/core/stale_code.hpp"
#include "translator/linux/files.hpp"
#include "translator/linux/freezing/frozen_code.hpp"

namespace perftally::translator {
namespace {

Range pages(Address start, Word size) { return {start, start + page_ceiling(size)}; }
Range pages(long start, Word size) { return pages(static_cast<Address>(start), size); }

bool is_tracked(const Locked& lock, Range range) {
  return code_map(lock).has_code(range) || code_map(lock).has_shared(range) ||
         code_map(lock).has_watched(range) || hooks::tracks_memory(lock, range);
}

void drop_translations(const Locked& lock, Range range) {
  if (code_map(lock).has_code(range)) code_cache(lock).drop(lock, range);
}

/// Call it before code is removed or changed, while the old bytes can still be checked.
void discard_code(const Locked& lock, Range range) {
  if (!code_map(lock).has_code(range)) return;
  thaw(lock, range);
  look_for_stale_code(lock, range);
  code_cache(lock).drop(lock, range);
}

void replace(const Locked& lock, Range range, int protection, bool shared) {
  drop_translations(lock, range);
  hooks::on_unmap(lock, range);
  code_map(lock).note_mapping(range, protection, shared);
}

std::atomic<bool> uses_keys;

/// We must be able to read code. A protection key may prevent that, and PROT_EXEC alone sets one.
SystemCall with_readable_code(SystemCall call) {
  if ((call.arguments[2] & PROT_EXEC) == 0) return call;
  call.arguments[2] |= PROT_READ;
  if (uses_keys && call.number != SYS_mmap) {
    call.number = SYS_pkey_mprotect;
    call.arguments[3] = 0;
  }
  return call;
}

/// Moves the branch table, which lies at a low address for speed, if the program wants `range`.
void vacate(Range range) {
  if (!range.overlaps(code_cache().branch_table().memory())) return;
  const Locked lock;
  if (!range.overlaps(code_cache(lock).branch_table().memory())) return;
  const Range old = code_cache(lock).move_branch_table(lock);
  flush_code_cache(lock);
  sys(SYS_munmap, old.start, old.end - old.start);
}

void note_shared_file(int descriptor) {
  if ((sys(SYS_fcntl, descriptor, F_GETFL) & O_ACCMODE) == O_RDWR)
    note_writer(status_of(descriptor));
}

CallResult map(const SystemCall& call) {
  const int protection = call.integer(2);
  const int flags = call.integer(3);
  const int file = call.integer(4);
  const Range wanted = pages(call.arguments[0], call.arguments[1]);
  if (wanted.start != 0) vacate(wanted);
  const bool executable = (protection & PROT_EXEC) != 0;
  // In a library region, a survey decides which code needs no checks.
  if (executable && (flags & MAP_ANONYMOUS) == 0 && !process.launched()) request_survey();
  const bool from_file = (flags & MAP_ANONYMOUS) == 0 && process.launched();
  const bool is_private = (flags & MAP_SHARED) == 0;
  if (from_file && !is_private) note_shared_file(file);
  if (!is_private) note_shared_memory();
  const bool watched = from_file && is_private && executable && can_watch(file, flags);
  const bool shared = !is_private || (from_file && !watched);
  if (!executable && !shared && (flags & MAP_FIXED) == 0) return {};
  // Populating may wait for a disk, or for another thread, so a fresh mapping is made unlocked.
  const bool replaces = (flags & MAP_FIXED) != 0;
  long result = replaces ? 0 : with_readable_code(call).make();
  const Locked lock;
  if (replaces) {
    if (!executable && !shared && !is_tracked(lock, wanted)) return {};
    discard_code(lock, wanted);
    result = with_readable_code(call).make();
  }
  if (failed(result)) return result;
  if (!is_private) code_map(lock).expect_shared_mappings();
  const Range mapped = pages(result, call.arguments[1]);
  replace(lock, mapped, protection, shared);
  if (watched) watch_file(lock, file, call.arguments[5], mapped);
  if (executable)
    hooks::on_map_code(lock, mapped, (flags & MAP_ANONYMOUS) != 0 ? -1 : file, call.arguments[5]);
  return result;
}

CallResult unmap(const SystemCall& call) {
  const Range range = pages(call.arguments[0], call.arguments[1]);
  vacate(range);
  const Locked lock;
  if (!is_tracked(lock, range)) return {};
  discard_code(lock, range);
  const long result = call.make();
  if (result == 0) replace(lock, range, PROT_NONE, false);
  return result;
}

CallResult protect(const SystemCall& call) {
  const Range range = pages(call.arguments[0], call.arguments[1]);
  const int protection = call.integer(2);
  vacate(range);
  const Locked lock;
  CodeMap& map = code_map(lock);
  if ((protection & PROT_EXEC) == 0 && !map.has_code(range)) return {};
  thaw(lock, range);
  if ((protection & PROT_EXEC) == 0 || (protection & PROT_WRITE) != 0) discard_code(lock, range);
  const long result = with_readable_code(call).make();
  // A failed call may have changed part of the range. Its protection is looked up again later.
  if (result != 0) discard_code(lock, range);
  map.note_protection(range, result == 0 ? protection : PROT_NONE);
  return result;
}

CallResult remap(const SystemCall& call) {
  const Range old = pages(call.arguments[0], call.arguments[1]);
  const Range first_page = pages(call.arguments[0], 1);
  const bool is_fixed = (call.integer(3) & MREMAP_FIXED) != 0;
  const Range wanted = pages(call.arguments[4], call.arguments[2]);
  if (is_fixed) vacate(wanted);
  const Locked lock;
  if (!is_tracked(lock, old) && !is_tracked(lock, first_page) && !is_fixed) return {};
  discard_code(lock, old);
  if (is_fixed) discard_code(lock, wanted);
  const bool shared =
      code_map(lock).has_shared(first_page) || code_map(lock).has_watched(first_page);
  const long result = call.make();
  if (failed(result)) return result;
  replace(lock, old, PROT_NONE, shared && (call.integer(3) & MREMAP_DONTUNMAP) != 0);
  replace(lock, pages(result, call.arguments[2]), PROT_NONE, shared);
  return result;
}

/// When, if ever, an madvise call discards the contents of pages.
enum class Loss : std::uint8_t { none, at_once, later, in_child };

Loss loss_by(int advice) {
  constexpr int dont_need_locked = 24;
  constexpr int install_guard = 102;
  switch (advice) {
    case MADV_DONTNEED:
    case dont_need_locked:
      return Loss::at_once;
    case MADV_FREE:
    case install_guard:  // As for shared memory, the code must then be checked each time it runs.
      return Loss::later;
    case MADV_DONTFORK:
    case MADV_WIPEONFORK:
      return Loss::in_child;
    default:
      return Loss::none;
  }
}

/// V8 keeps all of its memory from children, code included.
bool child_may_lose_memory;

/// Handles madvise and process_madvise. Advice for another process only costs a retranslation.
CallResult advise(const SystemCall& call, std::span<const iovec> parts, int advice) {
  const Loss loss = loss_by(advice);
  if (loss == Loss::none) return {};
  const auto range_of = [](const iovec& part) {
    return pages(address_of(part.iov_base), part.iov_len);
  };
  const Locked lock;
  if (loss == Loss::in_child) child_may_lose_memory = true;
  bool matters = false;
  for (const iovec& part : parts) {
    const CodeMap& map = code_map(lock);
    if (!(loss == Loss::in_child ? map.has_watched(range_of(part)) : map.has_code(range_of(part))))
      continue;
    matters = true;
    discard_code(lock, range_of(part));
    if (loss != Loss::at_once) code_map(lock).note_shared(range_of(part));
  }
  return matters ? CallResult{call.make()} : std::nullopt;
}

CallResult advise_one(const SystemCall& call) {
  const iovec part{pointer<void>(call.arguments[0]), call.arguments[1]};
  return advise(call, {&part, 1}, call.integer(2));
}

CallResult advise_many(const SystemCall& call) {
  const Word count = call.arguments[2];
  if (count > UIO_MAXIOV || !readable(call.arguments[1], count * sizeof(iovec))) return {};
  return advise(call, {pointer<iovec>(call.arguments[1]), count}, call.integer(3));
}

/// Handles brk, since a shrinking heap may remove pages that were made executable.
CallResult move_break(const SystemCall& call) {
  const Address wanted = page_ceiling(call.arguments[0]);
  const Range lost{wanted, wanted != 0 ? page_ceiling(static_cast<Address>(sys(SYS_brk, 0))) : 0};
  const Locked lock;
  if (!code_map(lock).has_code(lost)) return {};
  discard_code(lock, lost);
  const long result = call.make();
  if (static_cast<Address>(result) == call.arguments[0]) replace(lock, lost, PROT_NONE, false);
  return result;
}

CallResult attach_segment(const SystemCall& call) {
  note_shared_memory();
  shmid_ds segment{};
  sys(SYS_shmctl, call.integer(0), IPC_STAT, &segment);
  if (call.arguments[1] != 0) vacate(pages(call.arguments[1], segment.shm_segsz));
  const Locked lock;
  if (call.arguments[1] != 0) thaw(lock, pages(call.arguments[1], segment.shm_segsz));
  const long result = call.make();
  if (!failed(result)) replace(lock, pages(result, segment.shm_segsz), PROT_NONE, true);
  return result;
}

/// shmdt gives no size. Dropping too much code, or leaving memory marked shared, only costs time.
CallResult detach_segment(const SystemCall& call) {
  const Locked lock;
  const CodeArea area = code_map(lock).known_area(call.arguments[0]);
  if (!area.executable) return {};
  discard_code(lock, area.range);
  const long result = call.make();
  hooks::on_unmap(lock, area.range);
  code_map(lock).note_protection(area.range, PROT_NONE);
  return result;
}

bool is_in_proc(int descriptor) {
  struct statfs system {};
  return sys(SYS_fstatfs, descriptor, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/// Some JITs write their read-only code through /proc/self/mem, where an offset is an address.
CallResult write_through_proc(const SystemCall& call) {
  const int file = call.integer(0);
  const bool has_offset =
      call.number != SYS_write && call.number != SYS_writev && call.arguments[3] != ~Word{0};
  // We may not have seen the program open /proc/self/mem, so also make this cheap test.
  const bool aims_at_code =
      has_offset && code_map(Locked{}).has_code({call.arguments[3], call.arguments[3] + 1});
  if ((!aims_at_code && !may_write_through_proc()) || !is_in_proc(file)) return {};
  const Address start =
      has_offset ? call.arguments[3] : static_cast<Address>(sys(SYS_lseek, file, 0, SEEK_CUR));
  if (process.launched()) process.ledger->has_patches = true;
  const Locked lock;
  if (process.freezes_code) stop_freezing(lock);
  const long result = call.make();
  if (result > 0) drop_translations(lock, {start, start + static_cast<Address>(result)});
  return result;
}

std::atomic<bool> uses_userfaultfd;

}  // namespace

bool fills_pages_itself() { return uses_userfaultfd; }

void forget_code_lost_in_fork(const Locked& lock) {
  if (!child_may_lose_memory) return;
  CodeMap& map = code_map(lock);
  for (Address at = 0; at != ~Address{0};) {
    CodeArea area = map.known_area(at);
    area.range.start = at;
    if (!map.watched().holds(at, area.range) && area.executable) {
      code_cache(lock).drop(lock, area.range);
      map.note_protection(area.range, PROT_NONE);  // The kernel is asked again.
    }
    at = area.range.end;
  }
}

CallResult make_memory_call(const SystemCall& call) {
  switch (call.number) {
    case SYS_mmap:
      return map(call);
    case SYS_munmap:
      return unmap(call);
    case SYS_pkey_alloc: {
      const long key = call.make();
      if (key > 0) uses_keys = true;
      return key;
    }
    case SYS_mprotect:
    case SYS_pkey_mprotect:
      return protect(call);
    case SYS_mremap:
      return remap(call);
    case SYS_madvise:
      return advise_one(call);
    case SYS_process_madvise:
      return advise_many(call);
    case SYS_brk:
      return move_break(call);
    case SYS_shmat:
      return attach_segment(call);
    case SYS_shmdt:
      return detach_segment(call);
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_pwritev2:
      return write_through_proc(call);
    case SYS_io_uring_setup:
      if (process.launched()) note_io_uring();
      return {};
    case SYS_ioctl:
      if (static_cast<std::uint32_t>(call.arguments[1]) == UFFDIO_REGISTER) uses_userfaultfd = true;
      return {};
    default:
      return {};
  }
}

}  // namespace perftally::translator
