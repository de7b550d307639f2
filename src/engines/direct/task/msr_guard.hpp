// Restores the counters if the tool is killed. Our kernel module does that itself, but Linux's msr
// module does not.
#pragma once

#include <sys/types.h>

#include "engines/direct/access.hpp"

namespace perftally::direct {

/// While the guard exists, a second process waits to release the counters if the tool is killed.
class MsrGuard {
 public:
  /// Create the guard before `access` claims anything, while the tool has one thread. It does
  /// nothing if `access` uses our module. If fork fails, the next claim on that CPU cleans up.
  explicit MsrGuard(const PmuAccess& access);
  MsrGuard(const MsrGuard&) = delete;
  MsrGuard& operator=(const MsrGuard&) = delete;
  ~MsrGuard();

 private:
  pid_t process_ = -1;
};

}  // namespace perftally::direct
