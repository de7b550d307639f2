// The interface to the CPUs themselves: MSRs, CPUID, rdpmc and thread affinity. Tests pass a model,
// so that the real logic runs against it.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "os/cpu_list.hpp"
#include "os/cpuid.hpp"
#include "os/files/file_tree.hpp"

namespace perftally::os {

/// Executes rdpmc, which raises SIGSEGV unless the kernel has allowed it in user space.
inline std::uint64_t rdpmc([[maybe_unused]] std::uint32_t operand) {
#ifdef __x86_64__
  std::uint32_t low = 0;
  std::uint32_t high = 0;
  asm volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(operand) : "memory");
  return std::uint64_t{high} << 32 | low;
#else
  __builtin_trap();
#endif
}

/// Calls that return int give minus errno on failure, as the kernel does. Thread 0 is the caller.
class Processors {
 public:
  virtual ~Processors() = default;

  /// Opens a device for reading and writing. The caller closes the descriptor.
  virtual int open_device(const std::string& path) = 0;
  virtual int ioctl(int device, unsigned long request, void* argument) = 0;
  virtual int read_msr(int device, std::uint32_t address, std::uint64_t& value) = 0;
  virtual int write_msr(int device, std::uint32_t address, std::uint64_t value) = 0;
  /// Executes CPUID on the caller's current CPU.
  virtual CpuidLeaf cpuid(std::uint32_t leaf, std::uint32_t subleaf) = 0;
  /// Whether rdpmc of the first counter would raise a signal on the caller's current CPU.
  virtual bool rdpmc_faults() = 0;
  virtual std::uint64_t rdpmc(std::uint32_t operand) = 0;
  /// Runs `loop`, which is a known amount of work. A model counts that work instead.
  virtual void run_known_loop(void (*loop)()) = 0;

  /// The CPU that the caller is on.
  virtual int current() = 0;
  virtual CpuList affinity(pid_t thread) = 0;
  virtual int set_affinity(pid_t thread, const CpuList& cpus) = 0;
  /// The number of context switches of the calling thread so far.
  virtual std::uint64_t context_switches() = 0;

  /// The tree that holds /sys, /proc and /run.
  virtual const FileTree& files() = 0;

  /// The real CPUs. Defined in an object file of its own, so that a test can link a model instead.
  static Processors& host();
};

}  // namespace perftally::os
