#include "translator/core/code_files.hpp"

#include <elf.h>
#include <sys/mman.h>

#include "translator/core/code_cache.hpp"
#include "translator/core/code_map.hpp"
#include "translator/core/reuse/reuse.hpp"
#include "translator/core/stale_code.hpp"
#include "translator/linux/freezing/frozen_code.hpp"

namespace perftally::translator {
namespace {

struct Watched {
  Word file_hash;
  Range mapping;
};

constexpr std::size_t most_watched = 4096;
Watched watched[most_watched];
std::size_t watched_count;

/// The files that were last opened for writing. A writable mapping outlives its descriptor.
constexpr std::size_t most_written = 64;
FileId written[most_written];
std::size_t written_count;

/// How many entries of Ledger::written_files this process has handled.
std::atomic<std::uint32_t> writers_seen;

std::atomic<bool> writes_through_proc;
std::atomic<bool> patches_others;
/// The program may learn of another process's write without making a system call.
std::atomic<bool> may_know_sooner;
bool has_io_uring;

bool was_written(FileId file) {
  for (std::size_t index = 0; index < written_count && index < most_written; ++index) {
    if (written[index] == file) return true;
  }
  return false;
}

/// New descriptors get the lowest free number, so a search stops after this many unused ones.
constexpr int long_gap = 16;

bool is_open_for_writing(FileId file, int first, int gap) {
  for (int descriptor = first, last_open = first; descriptor - last_open < gap; ++descriptor) {
    const long flags = sys(SYS_fcntl, descriptor, F_GETFL);
    if (failed(flags)) continue;
    if ((flags & O_ACCMODE) != O_RDONLY && FileId::of(descriptor) == file) return true;
    last_open = descriptor;
  }
  return false;
}

bool is_open_for_writing(FileId file) {
  for (const int descriptor : process.history.high_descriptors) {
    if (descriptor != 0 && is_open_for_writing(file, descriptor, 2)) return true;
  }
  return is_open_for_writing(file, 0, long_gap);
}

/// ELF, or the PE format of .NET and Wine.
bool is_program_or_library(int descriptor) {
  char start[SELFMAG + 1] = {};
  sys(SYS_pread64, descriptor, start, SELFMAG, 0);
  return same(start, ELFMAG) || after(start, "MZ") != nullptr;
}

/// Whether the file may be /proc/PID/mem. A false match costs only time.
bool may_be_proc_mem(const struct stat& file) {
  constexpr blksize_t block_size_in_proc = 1024;
  return file.st_mode == (S_IFREG | S_IRUSR | S_IWUSR) && file.st_size == 0 &&
         file.st_blksize == block_size_in_proc;
}

/// Adds checks to the code of the file with this hash. `is_late` means that the file may have
/// changed already, and that its old code may have run since.
void stop_watching(const Locked& lock, Word hash, bool is_late) {
  for (std::size_t index = 0; index < watched_count; ++index) {
    const Range mapping = watched[index].mapping;
    if (watched[index].file_hash != hash || !code_map(lock).has_watched(mapping)) continue;
    if (is_late) look_for_stale_code(lock, mapping);
    code_cache(lock).drop(lock, mapping);
    code_map(lock).note_shared(mapping);
  }
}

void check_everything(const Locked& lock, bool is_late) {
  if (!code_map(lock).check_more(CodeMap::Checked::all)) return;
  if (is_late) look_for_stale_code(lock);
  // The bytes would not show a patch that has been undone again.
  if (is_late && may_know_sooner && process.ledger->has_patches) report_stale_code();
  set_unverified(lock, false);
  code_cache(lock).drop(lock, {0, Address{1} << 63});
}

/// Writes the entry before the count makes it visible, and again afterwards in case another process
/// used the same slot.
void tell_other_processes(Word hash) {
  Ledger& ledger = *process.ledger;
  ledger.written_files[ledger.files_written % Ledger::most_written_files] = hash;
  ledger.written_files[ledger.files_written++ % Ledger::most_written_files] = hash;
}

void check_what_io_uring_can_change(const Locked& lock) {
  using Checked = CodeMap::Checked;
  if (code_map(lock).check_more(writes_through_proc ? Checked::all : Checked::all_but_watched))
    flush_code_cache(lock);
}

}  // namespace

bool can_watch(int descriptor, int flags) {
  struct stat status {};
  // Another process may well write to a file that has no name, such as a JIT's memory file.
  if (sys(SYS_fstat, descriptor, &status) != 0 || status.st_nlink == 0) return false;
  const bool by_glibc_loader = (flags & MAP_DENYWRITE) != 0;
  return (by_glibc_loader || is_program_or_library(descriptor)) &&
         !is_open_for_writing(FileId::of(status));
}

void watch_file(const Locked& lock, int descriptor, Word offset, Range mapping) {
  struct stat status {};
  sys(SYS_fstat, descriptor, &status);
  const FileId file = FileId::of(status);
  CodeMap& map = code_map(lock);
  if (watched_count == 0) writers_seen = process.ledger->files_written.load();
  for (std::size_t index = watched_count; index-- > 0;) {
    if (!map.has_watched(watched[index].mapping)) watched[index] = watched[--watched_count];
  }
  if (watched_count == most_watched || was_written(file)) return map.note_shared(mapping);
  watched[watched_count++] = {file.hash(), mapping};
  map.note_watched(mapping);
  list_mapped_file(descriptor, status);
  set_unverified(lock, true);
  if (!map.known_area(mapping.start).changeable) reuse_code_of(lock, status, offset, mapping);
}

void note_chosen_descriptor(int descriptor) {
  auto& latest = process.history.high_descriptors;
  if (descriptor < long_gap) return;
  for (const int known : latest) {
    if (known == descriptor) return;
  }
  __builtin_memmove(latest + 1, latest, sizeof latest - sizeof descriptor);
  latest[0] = descriptor;
}

void note_writer(const struct stat& file) {
  const Locked lock;
  if (may_be_proc_mem(file)) {
    writes_through_proc = true;
    stop_freezing(lock);
    note_patching_of_others();
    if (has_io_uring) check_what_io_uring_can_change(lock);
  }
  const FileId id = FileId::of(file);
  if (!was_written(id)) written[written_count++ % most_written] = id;
  stop_watching(lock, id.hash(), /*is_late=*/true);
  if (file.st_size == 0) return;
  excuse_mapped_file(file);
  tell_other_processes(id.hash());
}

void note_patching_of_others() {
  patches_others = true;
  tell_other_processes(Ledger::any_code);
}

void notice_other_writers(const Thread& thread, bool was_in_kernel) {
  const Ledger& ledger = *process.ledger;
  if (ledger.files_written == writers_seen) return;
  const Locked lock;
  bool has_run = !was_in_kernel;
  for_each_thread(lock, [&](const Thread& other) { has_run |= &other != &thread; });
  // If the program cannot have known of the write, it is as if the write happened only now.
  const bool is_late = has_run && may_know_sooner;
  const std::uint32_t end = ledger.files_written;
  const std::uint32_t first = writers_seen.exchange(end);
  const auto has_overflowed = [&] {
    return ledger.files_written - first >= Ledger::most_written_files;
  };
  for (std::uint32_t next = first; next != end && !has_overflowed(); ++next) {
    const Word hash = ledger.written_files[next % Ledger::most_written_files];
    if (hash == Ledger::any_code && !patches_others) check_everything(lock, has_run);
    stop_watching(lock, hash, is_late);
  }
  if (has_overflowed()) check_everything(lock, has_run);
}

void note_shared_memory() { may_know_sooner = true; }

void note_signal_handler_runs() {
  if (process.ledger->files_written != writers_seen) may_know_sooner = true;
}

bool may_write_through_proc() { return writes_through_proc; }

void note_io_uring() {
  const Locked lock;
  has_io_uring = true;
  check_what_io_uring_can_change(lock);
}

}  // namespace perftally::translator
