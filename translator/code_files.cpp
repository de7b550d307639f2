#include "translator/code_files.hpp"

#include <elf.h>
#include <sys/mman.h>

#include "translator/accounts.hpp"
#include "translator/code_map.hpp"

namespace perftally::translator {
namespace {

struct Watched {
  FileId file;
  Range mapping;
};

constexpr std::size_t most_watched = 4096;
Watched watched[most_watched];
std::size_t watched_count;

/// The latest files that had a writer. A shared mapping outlives its descriptor.
constexpr std::size_t most_written = 64;
FileId written[most_written];
std::size_t written_count;

/// How many of Ledger::files_written have been looked at.
std::atomic<std::uint32_t> writers_seen;

std::atomic<bool> writes_through_proc;
bool has_io_uring;

bool was_written(FileId file) {
  for (std::size_t index = 0; index < written_count && index < most_written; ++index) {
    if (written[index] == file) return true;
  }
  return false;
}

/// New descriptors get the lowest free number, so a long gap ends a search.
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

/// A mistake costs only time.
bool may_be_proc_mem(const struct stat& file) {
  constexpr blksize_t block_size_in_proc = 1024;
  return file.st_mode == (S_IFREG | S_IRUSR | S_IWUSR) && file.st_size == 0 &&
         file.st_blksize == block_size_in_proc;
}

void stop_watching(const Locked& lock, Word hash) {
  for (std::size_t index = 0; index < watched_count; ++index) {
    const Range mapping = watched[index].mapping;
    if (watched[index].file.hash() != hash || !code_map(lock).has_watched(mapping)) continue;
    code_cache(lock).drop(lock, mapping);
    code_map(lock).note_shared(mapping);
  }
}

/// The entry is written before the count shows it, and again in case a rival took the same place.
void tell_other_processes(FileId file) {
  Ledger& ledger = *process.ledger;
  ledger.written_files[ledger.files_written % Ledger::most_written_files] = file.hash();
  ledger.written_files[ledger.files_written++ % Ledger::most_written_files] = file.hash();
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

void watch_file(const Locked& lock, FileId file, Range mapping) {
  CodeMap& map = code_map(lock);
  if (watched_count == 0) writers_seen = process.ledger->files_written.load();
  for (std::size_t index = watched_count; index-- > 0;) {
    if (!map.has_watched(watched[index].mapping)) watched[index] = watched[--watched_count];
  }
  if (watched_count == most_watched || was_written(file)) return map.note_shared(mapping);
  watched[watched_count++] = {file, mapping};
  map.note_watched(mapping);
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
    if (has_io_uring) check_what_io_uring_can_change(lock);
  }
  const FileId id = FileId::of(file);
  if (!was_written(id)) written[written_count++ % most_written] = id;
  stop_watching(lock, id.hash());
  if (file.st_size != 0) tell_other_processes(id);
}

void notice_other_writers() {
  const Ledger& ledger = *process.ledger;
  if (ledger.files_written == writers_seen) return;
  const Locked lock;
  const std::uint32_t count = ledger.files_written;
  const std::uint32_t news = count - writers_seen.exchange(count);
  for (std::uint32_t back = 1; back <= news && back <= Ledger::most_written_files; ++back)
    stop_watching(lock, ledger.written_files[(count - back) % Ledger::most_written_files]);
}

bool may_write_through_proc() { return writes_through_proc; }

void note_io_uring() {
  const Locked lock;
  has_io_uring = true;
  check_what_io_uring_can_change(lock);
}

}  // namespace perftally::translator
