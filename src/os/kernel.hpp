// The system calls behind counting. Tests pass a fake, so that the real logic runs against it.
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <cstdint>
#include <span>

#include "os/cpu_list.hpp"

namespace perftally::os {

/// Calls that return a signed number give minus errno on failure, as the kernel does.
class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual int perf_event_open(const perf_event_attr& attributes, pid_t thread, int cpu,
                              int leader) = 0;
  /// Counts on `cpu` while it runs a task of the cgroup whose directory is open as `cgroup`.
  virtual int perf_event_open_cgroup(const perf_event_attr& attributes, int cgroup, int cpu,
                                     int leader) = 0;
  /// The errno with which a sandbox (such as seccomp) rejects every perf_event_open, or 0.
  virtual int perf_event_open_barrier() = 0;
  /// Duplicates `fd` to a number above those that the program's own files get. May return `fd`.
  virtual int renumber(int fd) { return fd; }
  virtual long read(int fd, std::span<std::uint64_t> words) = 0;
  virtual int ioctl(int fd, unsigned long request, long argument) = 0;
  /// Maps an event's control page and a ring buffer of `data_pages` pages. Null on failure.
  virtual perf_event_mmap_page* map(int fd, std::size_t data_pages) = 0;
  virtual void unmap(perf_event_mmap_page* page, std::size_t data_pages) = 0;

  virtual std::uint64_t now_ns() = 0;
  /// The CPU affinity of the calling thread.
  virtual CpuList affinity() = 0;
  virtual bool set_affinity(const CpuList& cpus) = 0;

  static Kernel& host();
};

/// CLOCK_MONOTONIC.
std::uint64_t monotonic_ns();

}  // namespace perftally::os
