// The system calls that newer architectures lack, such as open, which openat replaced. Programs
// make them, but the translator does not. A port gives each missing one a distinct negative number.
#pragma once

#include <sys/syscall.h>

namespace perftally::translator::old_call {

inline constexpr int access = SYS_access;
inline constexpr int chmod = SYS_chmod;
inline constexpr int chown = SYS_chown;
inline constexpr int creat = SYS_creat;
inline constexpr int dup2 = SYS_dup2;
inline constexpr int fork = SYS_fork;
inline constexpr int getdents = SYS_getdents;
inline constexpr int lstat = SYS_lstat;
inline constexpr int open = SYS_open;
inline constexpr int readlink = SYS_readlink;
inline constexpr int rename = SYS_rename;
inline constexpr int stat = SYS_stat;
inline constexpr int unlink = SYS_unlink;
inline constexpr int vfork = SYS_vfork;

}  // namespace perftally::translator::old_call
