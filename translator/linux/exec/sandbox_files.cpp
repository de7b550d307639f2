#include "translator/linux/exec/sandbox_files.hpp"

#include <dirent.h>
#include <linux/sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <cerrno>

#include "translator/core/reuse/reuse.hpp"
#include "translator/linux/exec/own_executable.hpp"
#include "translator/linux/files.hpp"

namespace perftally::translator {
namespace {

/// The descriptor of each sandbox file, as an offset from Thread::sandbox_files.
enum : int { image_at, ledger_at, decoder_at, program_at, regions_at, file_count };

constexpr int all_seals = F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE;

bool is_sandbox_file(const Thread& thread, Word descriptor) {
  return static_cast<unsigned>(descriptor) - static_cast<unsigned>(thread.sandbox_files) <
         file_count;
}

bool is_ledger(FileId id) { return id == id_of(process.settings.link.ledger); }

/// Checks the descriptors: a native thread, or unsharing the table, may have lost them unnoticed.
bool has_sandbox_files(const Thread& thread) {
  return thread.sandbox_files != 0 && is_ledger(FileId::of(thread.sandbox_files + ledger_at));
}

/// Sets Thread::sandbox_files in every thread that shares the caller's descriptors.
void set_first_file(const Locked& lock, Thread& caller, int first) {
  caller.sandbox_files = first;
  if (caller.shares_only_memory) return;
  for_each_thread(lock, [first](Thread& thread) {
    if (!thread.shares_only_memory) thread.sandbox_files = first;
  });
}

/// Returns the first of the new descriptors, or 0. Where it can, it puts them just beyond the
/// soft limit, where the program can have none of its own.
int place(const int (&sources)[file_count]) {
  constexpr Word room = 16;
  constexpr Word highest = 4096;  // Each fork copies the table up to its last entry.
  const rlimit limit = limit_on(RLIMIT_NOFILE);
  const rlimit raised{limit.rlim_cur + room, limit.rlim_max};
  const bool beyond =
      limit.rlim_cur <= highest && sys(SYS_prlimit64, 0, RLIMIT_NOFILE, &raised, 0) == 0;
  const Word end = beyond ? raised.rlim_cur : std::min(limit.rlim_cur, highest);
  File copies[file_count];
  const bool placed =
      end > room + 2 && duplicate_in_a_row(sources, static_cast<long>(end - room), copies);
  if (beyond) sys(SYS_prlimit64, 0, RLIMIT_NOFILE, &limit, 0);
  if (!placed) return 0;
  for (File& copy : copies) copy.release();
  return copies[0].get();
}

/// Otherwise a sandboxed program could reopen the real file for writing, through /proc/self/fd.
bool replace_with_sealed_copy(File& file) {
  if (sys(SYS_fcntl, file.get(), F_GET_SEALS) == all_seals) return true;
  const struct stat status = status_of(file.get());
  if (limit_on(RLIMIT_FSIZE).rlim_cur < static_cast<Word>(status.st_size)) return false;
  File copy{sys(SYS_memfd_create, "perftally-decoder", MFD_CLOEXEC | MFD_ALLOW_SEALING)};
  off_t offset = 0;
  if (sys(SYS_sendfile, copy.get(), file.get(), &offset, status.st_size) != status.st_size ||
      sys(SYS_fcntl, copy.get(), F_ADD_SEALS, all_seals) != 0) {
    return false;
  }
  file.reset(copy.release());
  return true;
}

/// False under `run`, where the ledger holds the PMU's table, which other processes must trust.
bool may_hold_files() {
  return process.launched() && !process.needs.forbids_sandbox_files &&
         !process.history.filter_forbids_sandbox_files;
}

void install(const Locked& lock, Thread& thread, OpenRuntimeFiles& files, const File& program) {
  if (!replace_with_sealed_copy(files.decoder)) return;
  // The translator's image is the placeholder for a missing file.
  const auto or_image = [&files](const File& file) { return (file ? file : files.image).get(); };
  set_first_file(lock, thread,
                 place({files.image.get(), files.ledger.get(), files.decoder.get(),
                        or_image(program), or_image(files.regions)}));
}

void close_from(int first) {
  for (int offset = 0; offset < file_count; ++offset) sys(SYS_close, first + offset);
}

/// Renumbers the sandbox files, because the program wants one of their numbers.
void move_away(Thread& thread) {
  const Locked lock;
  const int old = thread.sandbox_files;
  set_first_file(lock, thread, place({old, old + 1, old + 2, old + 3, old + 4}));
  close_from(old);
}

CallResult close_range_around(const Thread& thread, const SystemCall& call) {
  const auto low = static_cast<unsigned>(call.arguments[0]);
  const auto high = static_cast<unsigned>(call.arguments[1]);
  const auto first = static_cast<unsigned>(thread.sandbox_files);
  const unsigned after = first + file_count;
  if (low >= after || high < first || !has_sandbox_files(thread)) return {};
  long result = 0;
  if (low < first) result = sys(SYS_close_range, low, first - 1, call.arguments[2]);
  if (result == 0 && high >= after) result = sys(SYS_close_range, after, high, call.arguments[2]);
  return result;
}

/// Whether it is the fd or fdinfo directory, in /proc, of a process that keeps the same files.
bool lists_sandbox_files(const Thread& thread, int directory) {
  char path[32];
  TextWriter{path} << "../fd/" << thread.sandbox_files + ledger_at;
  return is_ledger(FileId::at(directory, path));
}

long list_without_sandbox_files(const Thread& thread, const SystemCall& call) {
  // The older call's entries have no d_type in front of the name.
  const std::size_t name_offset = offsetof(dirent64, d_name) - (call.number == old_call::getdents);
  char* const entries = pointer<char>(call.arguments[1]);
  for (;;) {
    const long size = call.make();
    if (size <= 0) return size;
    long shown = 0;
    for (long at = 0, length = 0; at < size; at += length) {
      length = pointer<dirent64>(address_of(entries + at))->d_reclen;
      const char* name = entries + at + name_offset;
      if (is_sandbox_file(thread, take_number(name, 10))) continue;
      __builtin_memmove(entries + shown, entries + at, static_cast<std::size_t>(length));
      shown += length;
    }
    if (shown != 0) return shown;
  }
}

/// The calls with which programs probe for open descriptors, or use one that they think is theirs.
bool takes_descriptor_first(const SystemCall& call) {
  constexpr int calls[] = {SYS_close, SYS_dup,     old_call::dup2, SYS_dup3,       SYS_fcntl,
                           SYS_fstat, SYS_fstatfs, SYS_statx,      SYS_newfstatat, SYS_ioctl,
                           SYS_lseek, SYS_read,    SYS_pread64,    SYS_write,      SYS_pwrite64,
                           SYS_flock, SYS_fchmod,  SYS_ftruncate,  SYS_getsockopt, SYS_getsockname};
  return std::ranges::count(calls, call.number) != 0;
}

/// Whether the call really changes an id. Shells, make and posix_spawn set the ids they have.
bool changes_ids(const SystemCall& call, int get_ids) {
  const bool sets_three = call.number == SYS_setresuid || call.number == SYS_setresgid;
  const bool sets_two = call.number == SYS_setreuid || call.number == SYS_setregid;
  const int count = sets_three ? 3 : sets_two ? 2 : 1;
  int ids[3] = {};
  sys(get_ids, &ids[0], &ids[1], &ids[2]);
  bool changes = ids[0] != ids[1] || ids[0] != ids[2];
  for (int index = 0; index < count; ++index)
    changes = changes || (call.integer(index) != -1 && call.integer(index) != ids[0]);
  return changes;
}

}  // namespace

bool enters_sandbox(const SystemCall& call) {
  switch (call.number) {
    case SYS_setuid:
    case SYS_setfsuid:
    case SYS_setreuid:
    case SYS_setresuid:
      return may_hold_files() && changes_ids(call, SYS_getresuid);
    case SYS_setgid:
    case SYS_setfsgid:
    case SYS_setregid:
    case SYS_setresgid:
      return may_hold_files() && changes_ids(call, SYS_getresgid);
    case SYS_prctl:
      return call.integer(0) == PR_CAPBSET_DROP || call.integer(0) == PR_SET_SECUREBITS ||
             call.integer(0) == PR_CAP_AMBIENT;
    case SYS_unshare:
      return (call.arguments[0] & (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID)) != 0;
    case SYS_capset:
    case SYS_chroot:
    case SYS_pivot_root:
    case SYS_setns:
    case SYS_mount:
    case SYS_move_mount:
    case SYS_umount2:
    case SYS_landlock_restrict_self:
      return true;
    default:
      return false;
  }
}

void open_sandbox_files(Thread& thread) {
  stop_reuse();
  if (!may_hold_files()) return;
  const Locked lock;
  OpenRuntimeFiles files;
  if (has_sandbox_files(thread) || !files.open(process.settings.link, process.history.locks_below))
    return;
  open_for_writing(files.regions, process.settings.link.regions);
  // Closing an O_PATH descriptor does not drop the program's POSIX locks.
  install(lock, thread, files,
          File{sys(SYS_openat, AT_FDCWD, path_of_own_executable(thread), O_PATH | O_CLOEXEC)});
}

void adopt_sandbox_files(Thread& thread, OpenRuntimeFiles& files, int program, const char* path) {
  if (!may_hold_files()) return;
  char link[64];
  TextWriter{link} << "/proc/self/fd/" << program;
  File file{sys(SYS_openat, AT_FDCWD, link, O_PATH | O_CLOEXEC)};
  if (!file) file.reset(sys(SYS_openat, AT_FDCWD, path, O_PATH | O_CLOEXEC));
  if (!files.regions) open_for_writing(files.regions, process.settings.link.regions);
  install(Locked{}, thread, files, file);
}

void close_sandbox_files(Thread& thread) {
  if (has_sandbox_files(thread)) close_from(thread.sandbox_files);
  thread.sandbox_files = 0;
}

bool open_runtime_files(const Thread& thread, OpenRuntimeFiles& files) {
  if (!has_sandbox_files(thread))
    return files.open(process.settings.link, process.history.locks_below);
  const auto duplicate = [&thread](File& file, int offset) {
    file.reset(sys(SYS_fcntl, thread.sandbox_files + offset, F_DUPFD_CLOEXEC, 0));
    return static_cast<bool>(file);
  };
  return duplicate(files.image, image_at) && duplicate(files.ledger, ledger_at) &&
         duplicate(files.decoder, decoder_at) && duplicate(files.regions, regions_at);
}

long open_region_table(const Thread& thread) {
  const int kept = thread.sandbox_files + regions_at;
  if (!has_sandbox_files(thread) || FileId::of(kept) != id_of(process.settings.link.regions))
    return -ENOENT;
  return sys(SYS_fcntl, kept, F_DUPFD_CLOEXEC, 0);
}

int sandbox_program_file(const Thread& thread) {
  return thread.sandbox_files != 0 ? thread.sandbox_files + program_at : -1;
}

CallResult make_call_around_sandbox_files(Thread& thread, const SystemCall& call) {
  if (is_sandbox_file(thread, call.arguments[0]) && takes_descriptor_first(call))
    return has_sandbox_files(thread) ? CallResult{-EBADF} : std::nullopt;
  switch (call.number) {
    case old_call::dup2:
    case SYS_dup3:
      if (is_sandbox_file(thread, call.arguments[1]) && has_sandbox_files(thread))
        move_away(thread);
      return {};
    case SYS_close_range:
      return close_range_around(thread, call);
    case old_call::getdents:
    case SYS_getdents64:
      if (!lists_sandbox_files(thread, call.integer(0))) return {};
      return list_without_sandbox_files(thread, call);
    default:
      return {};
  }
}

}  // namespace perftally::translator
