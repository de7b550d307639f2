// Identifies files, opens them without disturbing the program, and reads resource limits.
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <span>

#include "translator/abi/ledger.hpp"
#include "translator/support/system.hpp"
#include "translator/support/text.hpp"

namespace perftally::translator {

/// All zeros if the descriptor is not open.
inline struct stat status_of(long descriptor) {
  struct stat status {};
  sys(SYS_fstat, descriptor, &status);
  return status;
}

/// A file's identity. All zeros for a file that does not exist.
struct FileId {
  Word device;
  Word inode;

  static FileId of(const struct stat& status) { return {status.st_dev, status.st_ino}; }
  static FileId of(int descriptor) { return of(status_of(descriptor)); }
  static FileId at(int directory, const char* path) {
    struct stat status {};
    sys(SYS_newfstatat, directory, path, &status, 0);
    return of(status);
  }

  [[nodiscard]] Word hash() const { return device << 40 ^ inode; }
  bool operator==(const FileId&) const = default;
};

inline FileId id_of(const RuntimeFiles::File& file) { return {file.device, file.inode}; }

/// Opens the file `id`. Closing any descriptor of a file drops the process's POSIX locks on it. So
/// if the program has the file open under a number below `locks_below`, we borrow that descriptor.
inline void open_for_reading(File& file, int directory, const char* path, FileId id,
                             int locks_below) {
  for (int descriptor = 0; descriptor < locks_below; ++descriptor) {
    if (FileId::of(descriptor) == id && (sys(SYS_fcntl, descriptor, F_GETFL) & O_PATH) == 0)
      return file.borrow(descriptor);
  }
  file.reset(sys(SYS_openat, directory, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
}

/// Duplicates `sources` to consecutive descriptor numbers, from `lowest` up. False on failure.
inline bool duplicate_in_a_row(std::span<const int> sources, long lowest, File* copies) {
  for (std::size_t done = 0; done < sources.size();) {
    copies[done].reset(sys(SYS_fcntl, sources[done], F_DUPFD_CLOEXEC, lowest));
    if (!copies[done]) return false;
    const bool follows = done == 0 || copies[done].get() == lowest;
    lowest = copies[done].get() + (follows ? 1 : 0);
    if (!follows) copies[done].reset(-1);
    done = follows ? done + 1 : 0;
  }
  return true;
}

/// Calls `visit` with each of the calling thread's descriptors. False if they cannot be listed.
template <class Visitor>
bool for_each_descriptor(Visitor visit) {
  const File directory{
      sys(SYS_openat, AT_FDCWD, "/proc/thread-self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  alignas(dirent64) char entries[2048];
  long size = 0;
  while ((size = sys(SYS_getdents64, directory.get(), entries, sizeof entries)) > 0) {
    for (long at = 0; at < size;) {
      const auto& entry = *pointer<dirent64>(address_of(entries + at));
      const char* name = entry.d_name;
      if (*name != '.') visit(static_cast<int>(take_number(name, 10)));
      at += entry.d_reclen;
    }
  }
  return size == 0;
}

inline rlimit limit_on(int resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  sys(SYS_prlimit64, 0, resource, 0, &limit);
  return limit;
}

/// The lower of `ulimit -v` and `ulimit -d`, in bytes.
inline Word memory_limit() {
  return std::min(limit_on(RLIMIT_AS).rlim_cur, limit_on(RLIMIT_DATA).rlim_cur);
}

/// The address space that the translator reserves for a program with one thread, rounded up.
inline constexpr Word translator_footprint = Word{192} << 20;

}  // namespace perftally::translator
