// Restores the counters if the tool is killed. Our kernel module does that itself, but Linux's msr
// module does not.
#pragma once

#include <sys/types.h>

#include "engines/direct/access.hpp"

namespace perftally::direct {

/// While it lives, a second process waits to release the tool's counters if the tool is killed.
class MsrGuard {
 public:
  /// Make it before `access` claims anything, while the tool has one thread. It does nothing for
  /// the module, or if there can be no more processes: the next claim on that CPU then cleans up.
  explicit MsrGuard(const PmuAccess& access);
  MsrGuard(const MsrGuard&) = delete;
  MsrGuard& operator=(const MsrGuard&) = delete;
  ~MsrGuard();

 private:
  pid_t process_ = -1;
};

}  // namespace perftally::direct
