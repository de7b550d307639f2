#include "os/kernel.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>

namespace perftally::os {
namespace {

template <class Number>
Number or_minus_errno(Number result) {
  return result < 0 ? -errno : result;
}

std::size_t mapping_size(std::size_t data_pages) {
  return (1 + data_pages) * static_cast<std::size_t>(getpagesize());
}

/// Takes the attributes by value, since the kernel overwrites their size field if it rejects it.
int open_event(perf_event_attr attributes, int target, int cpu, int leader, unsigned long flags) {
  return or_minus_errno(static_cast<int>(syscall(SYS_perf_event_open, &attributes, target, cpu,
                                                 leader, flags | PERF_FLAG_FD_CLOEXEC)));
}

class HostKernel final : public Kernel {
 public:
  int perf_event_open(const perf_event_attr& attributes, pid_t thread, int cpu,
                      int leader) override {
    return open_event(attributes, thread, cpu, leader, 0);
  }

  int perf_event_open_cgroup(const perf_event_attr& attributes, int cgroup, int cpu,
                             int leader) override {
    return open_event(attributes, cgroup, cpu, leader, PERF_FLAG_PID_CGROUP);
  }

  int renumber(int fd) override {
    constexpr int lowest = 44;
    const int moved = fd < lowest ? fcntl(fd, F_DUPFD_CLOEXEC, lowest) : -1;
    return moved < 0 ? fd : moved;
  }

  int perf_event_open_barrier() override {
    // The kernel rejects unknown flags before it checks any right, so only a seccomp filter
    // or a kernel without perf_event gives another answer.
    syscall(SYS_perf_event_open, nullptr, 0, -1, -1, ~0UL);
    return errno == EINVAL ? 0 : errno;
  }

  long read(int fd, std::span<std::uint64_t> words) override {
    // libc's read is a cancellation point.
    return or_minus_errno(syscall(SYS_read, fd, words.data(), words.size_bytes()));
  }

  int ioctl(int fd, unsigned long request, long argument) override {
    return or_minus_errno(::ioctl(fd, request, argument));
  }

  perf_event_mmap_page* map(int fd, std::size_t data_pages) override {
    const int protection = data_pages == 0 ? PROT_READ : PROT_READ | PROT_WRITE;
    void* address = mmap(nullptr, mapping_size(data_pages), protection, MAP_SHARED, fd, 0);
    return address == MAP_FAILED ? nullptr : static_cast<perf_event_mmap_page*>(address);
  }

  void unmap(perf_event_mmap_page* page, std::size_t data_pages) override {
    munmap(page, mapping_size(data_pages));
  }

  std::uint64_t now_ns() override { return monotonic_ns(); }

  CpuList affinity() override { return affinity_of(0); }
  bool set_affinity(const CpuList& cpus) override { return set_affinity_of(0, cpus) == 0; }
};

/// Never destroyed: counters may be closed from other static destructors.
union Immortal {
  HostKernel kernel;
  constexpr Immortal() : kernel() {}
  ~Immortal() {}  // NOLINT(modernize-use-equals-default): that would delete it.
};
constinit Immortal host_kernel;

}  // namespace

Kernel& Kernel::host() { return host_kernel.kernel; }

std::uint64_t monotonic_ns() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<std::uint64_t>(now.tv_sec) * 1'000'000'000 +
         static_cast<std::uint64_t>(now.tv_nsec);
}

}  // namespace perftally::os
