#include "translator/own_executable.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "translator/memory.hpp"

namespace perftally::translator {
namespace {

constexpr int no_path = -1;

struct stat own_file;
/// Outlives the file's name, but only a privileged process may follow it.
char path_by_mapping[64];

/// Which argument is a path whose last link the call follows.
int followed_path(const SystemCall& call) {
  const auto unless = [&call](int flags, int flag, int path) {
    return (call.integer(flags) & flag) != 0 ? no_path : path;
  };
  switch (call.number) {
    case SYS_stat:
    case SYS_access:
      return 0;
    case SYS_faccessat:
      return 1;
    case SYS_open:
      return unless(1, O_NOFOLLOW, 0);
    case SYS_openat:
      return unless(2, O_NOFOLLOW, 1);
    case SYS_statx:
      return unless(2, AT_SYMLINK_NOFOLLOW, 1);
    case SYS_newfstatat:
    case SYS_faccessat2:
      return unless(3, AT_SYMLINK_NOFOLLOW, 1);
    default:
      return no_path;
  }
}

bool read_link(const Word* arguments, long& result) {
  if (!names_own_executable(readable_path(arguments[0]))) return false;
  const auto room = static_cast<std::size_t>(static_cast<int>(arguments[2]));
  std::size_t size = __builtin_strlen(process.executable);
  if (room < size) size = room;
  // The kernel checks the buffer for us, and writes no more than we are about to.
  result = sys(SYS_readlink, arguments[0], arguments[1], static_cast<int>(room) > 0 ? size : 0);
  if (failed(result)) return true;
  if (size >= sizeof(Word) && !writable(arguments[1], size)) {
    result = -EFAULT;
    return true;
  }
  __builtin_memcpy(pointer<void>(arguments[1]), process.executable, size);
  result = static_cast<long>(size);
  return true;
}

}  // namespace

void note_own_executable(int descriptor, Range mapping) {
  char link[64];
  TextWriter{link} << "/proc/self/fd/" << descriptor;
  sys(SYS_readlink, link, process.executable, sizeof process.executable - 1);
  sys(SYS_fstat, descriptor, &own_file);
  TextWriter{path_by_mapping} << "/proc/self/map_files/" << Hex{mapping.start} << "-"
                              << Hex{mapping.end};
}

const char* path_of_own_executable() {
  struct stat named {};
  sys(SYS_stat, process.executable, &named);
  const bool same_file = named.st_dev == own_file.st_dev && named.st_ino == own_file.st_ino;
  return same_file ? process.executable : path_by_mapping;
}

bool names_own_executable(const char* path) {
  const char* rest = after(path, "/proc/");
  if (rest == nullptr || !process.launched()) return false;
  if (same(rest, "self/exe") || same(rest, "thread-self/exe")) return true;
  const auto pid = static_cast<long>(take_number(rest, 10));
  return same(rest, "/exe") && pid == sys(SYS_getpid);
}

bool make_call_on_executable(const SystemCall& call, long& result) {
  if (!process.launched()) return false;
  if (call.number == SYS_readlink) return read_link(call.arguments, result);
  if (call.number == SYS_readlinkat) return read_link(call.arguments + 1, result);
  const int path = followed_path(call);
  if (path == no_path || !names_own_executable(readable_path(call.arguments[path]))) return false;
  SystemCall redirected = call;
  redirected.arguments[path] = address_of(path_of_own_executable());
  result = redirected.make();
  return true;
}

}  // namespace perftally::translator
