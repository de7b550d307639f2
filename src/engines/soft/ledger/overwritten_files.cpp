#include "engines/soft/ledger/overwritten_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <cstring>
#include <span>

namespace perftally::soft {
namespace {

using translator::MappedFiles;

bool is_overwritten(const std::string& path, const MappedFiles::Version& mapped) {
  constexpr unsigned wanted = STATX_INO | STATX_MTIME | STATX_BTIME;
  struct statx now {};
  if (statx(AT_FDCWD, path.c_str(), AT_NO_AUTOMOUNT, wanted, &now) != 0 ||
      (now.stx_mask & wanted) != wanted)
    return false;
  // A new file may reuse the inode number of a removed one, but has a later creation time.
  const bool is_same_file = now.stx_ino == mapped.inode &&
                            makedev(now.stx_dev_major, now.stx_dev_minor) == mapped.device &&
                            MappedFiles::nanoseconds(now.stx_btime) <= mapped.changed_ns;
  return is_same_file && MappedFiles::nanoseconds(now.stx_mtime) != mapped.modified_ns &&
         !mapped.is_excused;
}

}  // namespace

std::string find_overwritten(const MappedFiles& files) {
  for (const MappedFiles::Version& mapped : std::span{files.versions, files.size()}) {
    const std::size_t start = mapped.path % sizeof files.text;
    std::string path{files.text + start, strnlen(files.text + start, sizeof files.text - start)};
    if (is_overwritten(path, mapped)) return path;
  }
  return "";
}

}  // namespace perftally::soft
