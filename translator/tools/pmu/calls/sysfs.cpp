// Fakes a core PMU in sysfs, where some programs look before they open an event. The fake exists
// only in this process, so it needs no cleanup. Each file is a memory file. Each directory is an
// empty directory of the real sysfs, to whose listing we add entries.

#include "translator/tools/pmu/calls/calls.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>

#include <cerrno>

#include "translator/support/memory.hpp"
#include "translator/x86_64/linux/core_pmu.hpp"

namespace perftally::translator::pmu {
namespace {

constexpr int node_count = sizeof nodes / sizeof *nodes;

constexpr char real_list[] = "/sys/bus/event_source/devices";

/// An open directory is marked with F_SETSIG, which means nothing for it and survives dup.
constexpr int first_mark = 61;
bool has_marked;

/// The real path given to stat and the like. Two equal directories would look like a loop.
const char* substitute_path(int node) {
  if (node == list_of_pmus) return real_list;
  if (node == core_directory) return "/sys/bus/event_source/drivers";
  if (node == format_directory) return "/sys/bus/clocksource/drivers";
  return "/sys/bus/event_source/devices/software/type";
}

int node_behind(int descriptor) {
  if (!has_marked || descriptor < 0) return no_node;
  const long node = sys(SYS_fcntl, descriptor, F_GETSIG) - first_mark;
  return node >= list_of_pmus && node <= format_directory ? static_cast<int>(node) : no_node;
}

/// The entry of the directory `parent` with which `path` starts. Moves `path` past its name.
int take_entry(int parent, const char*& path) {
  for (int node = 0; node < node_count; ++node) {
    const char* rest = after(path, base_name(nodes[node].path));
    if (nodes[node].parent != parent || rest == nullptr || (*rest != 0 && *rest != '/')) continue;
    path = rest;
    return node;
  }
  return no_node;
}

int follow(int node, const char* path) {
  while (node != no_node && *path != 0) {
    if (*path == '/' || same(path, ".") || after(path, "./") != nullptr) {
      ++path;
    } else if (same(path, "..") || after(path, "../") != nullptr) {
      node = nodes[node].parent;
      path += 2;
    } else {
      node = take_entry(node, path);
    }
  }
  return node;
}

constexpr int no_path = -1;

/// The index of the path argument, if the call only reads that path. If 1, argument 0 is a dirfd.
int path_looked_at(const SystemCall& call) {
  constexpr int writes = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC;
  switch (call.number) {
    case old_call::open:
      return (call.integer(1) & writes) == 0 ? 0 : no_path;
    case SYS_openat:
      return (call.integer(2) & writes) == 0 ? 1 : no_path;
    case old_call::stat:
    case old_call::lstat:
    case old_call::access:
    case old_call::readlink:
    case SYS_getxattr:
    case SYS_lgetxattr:
    case SYS_listxattr:
    case SYS_llistxattr:
      return 0;
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_faccessat:
    case SYS_faccessat2:
    case SYS_readlinkat:
      return 1;
    default:
      return no_path;
  }
}

int node_named(const SystemCall& call, int argument) {
  const char* path = readable_path(call.arguments[argument]);
  if (path == nullptr || *path == 0) return no_node;
  if (*path != '/') return argument == 0 ? no_node : follow(node_behind(call.integer(0)), path);
  const char* rest = after(path, real_list);
  return rest != nullptr && (*rest == 0 || *rest == '/') ? follow(list_of_pmus, rest) : no_node;
}

long open_node(int node, int flags) {
  const char* text = nodes[node].text;
  if (*text == 0) {
    const long directory = sys(SYS_openat, AT_FDCWD, substitute_path(node), flags & ~O_PATH);
    if (!failed(directory)) sys(SYS_fcntl, directory, F_SETSIG, first_mark + node);
    has_marked = true;
    return directory;
  }
  if ((flags & O_DIRECTORY) != 0) return -ENOTDIR;
  const long file = sys(SYS_memfd_create, "sysfs", (flags & O_CLOEXEC) != 0 ? MFD_CLOEXEC : 0);
  if (!failed(file)) sys(SYS_pwrite64, file, text, __builtin_strlen(text), 0);
  return file;
}

/// getdents64 at the start of a directory: our entries, and then the real ones.
long list(int directory, const SystemCall& call) {
  constexpr std::size_t entry_size = 48;
  Address to = call.arguments[1];
  std::size_t room = static_cast<unsigned>(call.arguments[2]);
  for (int node = 0; node < node_count; ++node) {
    if (nodes[node].parent != directory) continue;
    if (room < entry_size) return -EINVAL;
    if (!writable(to, entry_size)) return -EFAULT;
    dirent64 entry{.d_ino = static_cast<ino64_t>(node),
                   .d_reclen = entry_size,
                   .d_type = static_cast<unsigned char>(*nodes[node].text == 0 ? DT_DIR : DT_REG)};
    TextWriter{entry.d_name} << base_name(nodes[node].path);
    __builtin_memcpy(pointer<void>(to), &entry, entry_size);
    to += entry_size;
    room -= entry_size;
  }
  const long real = sys(SYS_getdents64, call.arguments[0], to, room);
  return failed(real) ? real : real + static_cast<long>(to - call.arguments[1]);
}

CallResult on_getdents(const SystemCall& call) {
  const int node = node_behind(call.integer(0));
  if (node == no_node || sys(SYS_lseek, call.arguments[0], 0, SEEK_CUR) != 0) return {};
  // The host may already list a core PMU, even though it does not work.
  const char* core = nodes[core_directory].path;
  if (node == list_of_pmus && sys(SYS_faccessat, call.arguments[0], core, F_OK) == 0) return {};
  return list(node, call);
}

}  // namespace

CallResult make_call_on_sysfs(const SystemCall& call) {
  if (call.number == SYS_getdents64) return on_getdents(call);
  const int argument = path_looked_at(call);
  const int node = argument == no_path ? no_node : node_named(call, argument);
  if (node == no_node) return {};
  if (call.number == old_call::open || call.number == SYS_openat)
    return open_node(node, call.integer(argument + 1));
  SystemCall redirected = call;
  redirected.arguments[argument] = address_of(substitute_path(node));
  return redirected.make();
}

}  // namespace perftally::translator::pmu
