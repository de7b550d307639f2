// Pins a thread to one CPU. The direct engine's counters belong to a CPU, and do not follow a
// thread that migrates.
#pragma once

#include <memory>

#include "base/result.hpp"
#include "os/processors.hpp"

namespace perftally::direct {

/// The destructor restores the thread's affinity, unless something else has changed it meanwhile.
class Pin {
 public:
  static Result<std::unique_ptr<Pin>> to(int cpu, os::Processors& processors);
  /// Pins the calling thread to its current CPU. Later calls return the same Pin while it exists.
  static Result<std::shared_ptr<Pin>> here(os::Processors& processors);
  Pin(const Pin&) = delete;
  Pin& operator=(const Pin&) = delete;
  ~Pin();

  [[nodiscard]] int cpu() const { return only_.front(); }
  /// Pins the calling thread again after its affinity was changed. False if it may not run there.
  [[nodiscard]] bool renew() const { return processors_->set_affinity(0, only_) == 0; }

 private:
  Pin(int cpu, os::CpuList before, os::Processors& processors);
  [[nodiscard]] bool holds() const;

  os::CpuList only_;
  os::CpuList before_;
  pid_t process_;
  pid_t thread_;
  os::Processors* processors_;
};

}  // namespace perftally::direct
