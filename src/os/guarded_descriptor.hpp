// A descriptor that the library keeps open inside a program, which may close it and reuse its
// number. The program's file is then neither used nor closed.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <atomic>
#include <tuple>

#include "os/descriptor.hpp"
#include "os/kernel.hpp"

namespace perftally::os {

class GuardedDescriptor {
 public:
  GuardedDescriptor() = default;
  /// Also moves the descriptor to a high number, out of the program's way.
  explicit GuardedDescriptor(int fd, Kernel& kernel = Kernel::host()) {
    if (fd < 0) return;
    file_ = Descriptor{kernel.renumber(fd)};
    if (file_.get() != fd) close(fd);
    // Two opens of a device have the same inode. So mark ours with the number of its signal for
    // O_ASYNC, which is never sent.
    static std::atomic<unsigned> opened = 0;
    fcntl(file_.get(), F_SETSIG, 1 + opened++ % 64);
    identity_ = identify();
  }
  GuardedDescriptor(GuardedDescriptor&&) = default;
  GuardedDescriptor& operator=(GuardedDescriptor&& other) noexcept {
    std::swap(file_, other.file_);
    std::swap(identity_, other.identity_);
    return *this;
  }
  ~GuardedDescriptor() {
    if (get() < 0) file_.release();
  }

  /// -1 once the descriptor is no longer ours. Checking that takes two system calls.
  [[nodiscard]] int get() const { return file_ && identify() == identity_ ? file_.get() : -1; }
  /// Without the check, for uses that cannot harm another file.
  [[nodiscard]] int number() const { return file_.get(); }

 private:
  [[nodiscard]] std::tuple<dev_t, ino_t, int> identify() const {
    struct stat status {};
    fstat(file_.get(), &status);
    return {status.st_dev, status.st_ino, fcntl(file_.get(), F_GETSIG)};
  }

  Descriptor file_;
  std::tuple<dev_t, ino_t, int> identity_;
};

}  // namespace perftally::os
