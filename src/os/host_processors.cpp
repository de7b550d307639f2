#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "os/processors.hpp"
#include "os/signals_blocked.hpp"

namespace perftally::os {
namespace {

int status_of_transfer(ssize_t bytes) {
  if (bytes < 0) return -errno;
  return bytes == sizeof(std::uint64_t) ? 0 : -EIO;
}

/// The body of a child process, in which a fault does no harm. It starts with every signal blocked,
/// and has its own copy of the signal handlers.
int try_rdpmc(void* /*unused*/) {
  struct sigaction leave {};
  leave.sa_handler = [](int) { _exit(1); };
  sigset_t faults{};
  for (const int fault : {SIGSEGV, SIGILL}) {
    sigaction(fault, &leave, nullptr);
    sigaddset(&faults, fault);
  }
  pthread_sigmask(SIG_UNBLOCK, &faults, nullptr);
#ifdef __x86_64__
  rdpmc(0);
#endif
  return 0;
}

class HostProcessors final : public Processors {
 public:
  int open_device(const std::string& path) override {
    const int device = open(path.c_str(), O_RDWR | O_CLOEXEC);
    return device < 0 ? -errno : device;
  }

  int ioctl(int device, unsigned long request, void* argument) override {
    return ::ioctl(device, request, argument) < 0 ? -errno : 0;
  }

  int read_msr(int device, std::uint32_t address, std::uint64_t& value) override {
    return status_of_transfer(pread(device, &value, sizeof value, address));
  }

  int write_msr(int device, std::uint32_t address, std::uint64_t value) override {
    return status_of_transfer(pwrite(device, &value, sizeof value, address));
  }

  CpuidLeaf cpuid(std::uint32_t leaf, std::uint32_t subleaf) override {
    return os::cpuid(leaf, subleaf);
  }

  bool rdpmc_faults() override {
    std::vector<char> stack(std::size_t{64} << 10);  // Room for a signal frame.
    const SignalsBlocked blocked;
    // This child shares our memory, and sends the program no SIGCHLD when it ends.
    const pid_t child =
        clone(try_rdpmc, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK, nullptr);
    int status = 0;
    return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, __WALL)) == child && status != 0;
  }

  std::uint64_t rdpmc(std::uint32_t operand) override { return os::rdpmc(operand); }
  void run_known_loop(void (*loop)()) override { loop(); }

  int current() override { return sched_getcpu(); }
  CpuList affinity(pid_t thread) override { return affinity_of(thread); }
  int set_affinity(pid_t thread, const CpuList& cpus) override {
    return set_affinity_of(thread, cpus);
  }

  std::uint64_t context_switches() override {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return static_cast<std::uint64_t>(usage.ru_nvcsw + usage.ru_nivcsw);
  }

  const FileTree& files() override { return files_; }

 private:
  FileTree files_;
};

}  // namespace

Processors& Processors::host() {
  // Never destroyed: counters are released while the program exits. Unlike the guard of a static,
  // pthread_once does not hang in a child that was forked during the initialisation.
  static Processors* processors = nullptr;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { processors = new HostProcessors; });
  return *processors;
}

}  // namespace perftally::os
