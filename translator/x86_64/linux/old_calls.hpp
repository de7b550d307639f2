// The system calls that newer architectures lack, such as open, which openat replaced. Programs
// make them, but the translator does not. A port gives each missing one a distinct negative number.
#pragma once

#include <sys/syscall.h>

namespace perftally::translator::old_call {

inline constexpr int access = SYS_access;
inline constexpr int alarm = SYS_alarm;
inline constexpr int arch_prctl = SYS_arch_prctl;
inline constexpr int chmod = SYS_chmod;
inline constexpr int chown = SYS_chown;
inline constexpr int creat = SYS_creat;
inline constexpr int dup2 = SYS_dup2;
inline constexpr int epoll_create = SYS_epoll_create;
inline constexpr int epoll_wait = SYS_epoll_wait;
inline constexpr int eventfd = SYS_eventfd;
inline constexpr int fork = SYS_fork;
inline constexpr int getdents = SYS_getdents;
inline constexpr int getpgrp = SYS_getpgrp;
inline constexpr int inotify_init = SYS_inotify_init;
inline constexpr int lchown = SYS_lchown;
inline constexpr int link = SYS_link;
inline constexpr int lstat = SYS_lstat;
inline constexpr int mkdir = SYS_mkdir;
inline constexpr int mknod = SYS_mknod;
inline constexpr int open = SYS_open;
inline constexpr int pause = SYS_pause;
inline constexpr int pipe = SYS_pipe;
inline constexpr int poll = SYS_poll;
inline constexpr int readlink = SYS_readlink;
inline constexpr int rename = SYS_rename;
inline constexpr int rmdir = SYS_rmdir;
inline constexpr int select = SYS_select;
inline constexpr int signalfd = SYS_signalfd;
inline constexpr int stat = SYS_stat;
inline constexpr int symlink = SYS_symlink;
inline constexpr int time = SYS_time;
inline constexpr int unlink = SYS_unlink;
inline constexpr int utime = SYS_utime;
inline constexpr int utimes = SYS_utimes;
inline constexpr int vfork = SYS_vfork;

}  // namespace perftally::translator::old_call
