// The system calls that take a path.

#include <linux/openat2.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <cerrno>

#include "translator/core/code_files.hpp"
#include "translator/core/stale_code.hpp"
#include "translator/linux/exec/own_executable.hpp"
#include "translator/linux/exec/sandbox_files.hpp"
#include "translator/linux/native_calls.hpp"
#include "translator/linux/system_calls.hpp"
#include "translator/support/memory.hpp"

namespace perftally::translator {
namespace {

/// What a call does with the file that one of its arguments names.
struct PathUse {
  enum Kind : std::uint8_t { none, reads_link, follows, writes, writes_no_link, removes };

  Kind kind;
  int index;  ///< The index of that argument.
  int directory = AT_FDCWD;
};

PathUse::Kind kind_of_open(Word flags, bool follows = true) {
  follows = follows && (flags & O_NOFOLLOW) == 0;
  const bool is_new = (flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL);
  if (is_new) return PathUse::none;
  if ((flags & (O_ACCMODE | O_TRUNC)) != 0 && (flags & O_PATH) == 0)
    return follows ? PathUse::writes : PathUse::writes_no_link;
  return follows ? PathUse::follows : PathUse::none;
}

PathUse::Kind kind_of_openat2(Address how_address) {
  if (!readable(how_address, sizeof(open_how))) return PathUse::none;
  const open_how how = *pointer<open_how>(how_address);
  // Every other `resolve` flag forbids a link such as /proc/self/exe.
  return kind_of_open(how.flags, (how.resolve & ~Word{RESOLVE_CACHED}) == 0);
}

PathUse path_use(const SystemCall& call) {
  const auto at = [&call](PathUse::Kind kind, int index = 1) {
    return PathUse{kind, index, call.integer(index - 1)};
  };
  const auto follows_if = [](bool follows) { return follows ? PathUse::follows : PathUse::none; };
  const auto has = [&call](int index, Word flag) { return (call.arguments[index] & flag) != 0; };
  switch (call.number) {
    case old_call::readlink:
      return {PathUse::reads_link, 0};
    case SYS_readlinkat:
      return at(PathUse::reads_link);
    case old_call::open:
      return {kind_of_open(call.arguments[1]), 0};
    case SYS_openat:
      return at(kind_of_open(call.arguments[2]));
    case SYS_openat2:
      return at(kind_of_openat2(call.arguments[2]));
    case old_call::creat:
    case SYS_truncate:
      return {PathUse::writes, 0};
    case old_call::access:
    case old_call::chmod:
    case old_call::chown:
    case SYS_getxattr:
    case SYS_listxattr:
    case old_call::stat:
    case SYS_statfs:
      return {PathUse::follows, 0};
    case SYS_faccessat:
    case SYS_fchmodat:
      return at(PathUse::follows);
    case SYS_open_tree:
    case SYS_statx:
      return at(follows_if(!has(2, AT_SYMLINK_NOFOLLOW)));
    case SYS_faccessat2:
    case SYS_newfstatat:
    case SYS_utimensat:
      return at(follows_if(!has(3, AT_SYMLINK_NOFOLLOW)));
    case SYS_fchownat:
      return at(follows_if(!has(4, AT_SYMLINK_NOFOLLOW)));
    case SYS_linkat:
    case SYS_name_to_handle_at:
      return at(follows_if(has(4, AT_SYMLINK_FOLLOW)));
    case SYS_inotify_add_watch:
      return {follows_if(!has(2, IN_DONT_FOLLOW)), 1};
    case SYS_mount:
      return {PathUse::follows, 0};
    case old_call::unlink:
      return {PathUse::removes, 0};
    case SYS_unlinkat:
      return at(PathUse::removes);
    case old_call::rename:
      return {PathUse::removes, 1};
    case SYS_renameat:
    case SYS_renameat2:
      return at(PathUse::removes, 3);
    default:
      return {};
  }
}

long read_link(SystemCall call, int index, const char* text) {
  const Address buffer = call.arguments[index + 1];
  const int room = call.integer(index + 2);
  std::size_t size = __builtin_strlen(text);
  if (room < 0 || static_cast<std::size_t>(room) < size) size = static_cast<std::size_t>(room);
  // The kernel checks the buffer for us, and writes no more than we are about to.
  call.arguments[index + 2] = size;
  if (const long result = call.make(); failed(result)) return result;
  if (size >= sizeof(Word) && !writable(buffer, size)) return -EFAULT;
  __builtin_memcpy(pointer<void>(buffer), text, size);
  return static_cast<long>(size);
}

/// Call it before a file is opened for writing. True for a running program, which gives ETXTBSY.
bool is_busy(const Thread& thread, int directory, const char* path, bool follows) {
  struct stat status {};
  if (sys(SYS_newfstatat, directory, path, &status, follows ? 0 : AT_SYMLINK_NOFOLLOW) != 0 ||
      !S_ISREG(status.st_mode)) {
    return false;
  }
  if (is_running(thread, status)) return sys(SYS_faccessat, directory, path, W_OK) == 0;
  note_writer(status);
  return false;
}

/// Setting a library's times does not change its code.
void excuse_new_times(const SystemCall& call) {
  const char* path = call.arguments[1] != 0 ? readable_path(call.arguments[1]) : "";
  struct stat status {};
  if (sys(SYS_newfstatat, call.integer(0), path, &status, call.integer(3) | AT_EMPTY_PATH) == 0)
    excuse_mapped_file(status);
}

}  // namespace

void before_path_call_in_library(const SystemCall& call) {
  const PathUse use = path_use(call);
  if (use.kind == PathUse::writes || use.kind == PathUse::writes_no_link)
    before_opening_to_write(use.directory, call.arguments[use.index]);
}

CallResult make_path_call(Thread& thread, const SystemCall& call) {
  const PathUse use = path_use(call);
  if (!process.launched()) before_path_call_in_library(call);
  if (use.kind == PathUse::none || !process.launched()) return {};
  if (call.number == SYS_utimensat) excuse_new_times(call);
  const char* path = readable_path(call.arguments[use.index]);
  if (path == nullptr || (*path == 0 && use.kind != PathUse::reads_link)) return {};
  if (use.kind == PathUse::removes) {
    // Keep the program's file open, since /proc/self/exe must work after the file is removed.
    if (same(base_name(path), base_name(process.executable)) &&
        is_own_executable(FileId::at(use.directory, path))) {
      open_sandbox_files(thread);
    }
    return {};
  }

  ExecutableLink link;
  const bool follows = use.kind != PathUse::writes_no_link;
  const bool is_exe = follows && link.find(thread, use.directory, path);
  if (use.kind >= PathUse::writes &&
      is_busy(thread, use.directory, is_exe ? link.path : path, follows))
    return -ETXTBSY;
  if (!is_exe) return {};
  SystemCall redirected = call;
  redirected.arguments[use.index] = address_of(link.path);
  return use.kind == PathUse::reads_link ? read_link(call, use.index, link.text)
                                         : redirected.make();
}

}  // namespace perftally::translator
