// A new file that appears at its path only when it is committed.
#pragma once

#include <sys/types.h>

#include <string>

#include "os/descriptor.hpp"

namespace perftally::os {

/// Until commit() the file has no name, so even SIGKILL leaves nothing behind. On a file system
/// without O_TMPFILE, such as NFS, it has a hidden name that the destructor removes.
class Draft {
 public:
  explicit Draft(std::string destination) : destination_(std::move(destination)) {}
  Draft(Draft&&) noexcept = default;
  Draft& operator=(Draft&&) = delete;
  ~Draft();

  // create and commit return 0 or errno.
  int create(mode_t mode);
  /// Replaces any file at the destination in one step. The descriptor stays open.
  int commit();

  [[nodiscard]] int descriptor() const { return file_.get(); }
  [[nodiscard]] const std::string& destination() const { return destination_; }

 private:
  /// Tries `make` on hidden file names in the destination's directory, until a name is free.
  template <class Make>
  int take_hidden_name(Make make);
  [[nodiscard]] bool link_as(const std::string& name) const;

  std::string destination_;
  std::string hidden_name_;  ///< Empty while the file has no name.
  Descriptor file_;
};

}  // namespace perftally::os
