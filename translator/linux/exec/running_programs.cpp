#include "translator/linux/exec/running_programs.hpp"

#include "translator/linux/exec/own_executable.hpp"
#include "translator/linux/exec/sandbox_files.hpp"

namespace perftally::translator {
namespace {

flock lock_for(FileId program, short type) {
  constexpr Word most_offsets = Word{1} << 62;
  return {.l_type = type, .l_start = static_cast<off_t>(program.hash() % most_offsets), .l_len = 1};
}

}  // namespace

void mark_as_running(int ledger, FileId program) {
  const flock lock = lock_for(program, F_RDLCK);
  sys(SYS_fcntl, ledger, F_OFD_SETLK, &lock);
}

bool is_running(const Thread& caller, const struct stat& file) {
  if (is_own_executable(FileId::of(file))) return true;
  if ((file.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)) == 0 || file.st_size == 0) return false;
  LinkFiles files;
  flock lock = lock_for(FileId::of(file), F_WRLCK);
  return open_link(caller, files) && sys(SYS_fcntl, files.ledger.get(), F_OFD_GETLK, &lock) == 0 &&
         lock.l_type != F_UNLCK;
}

}  // namespace perftally::translator
