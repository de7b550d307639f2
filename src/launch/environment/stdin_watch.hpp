// Detects whether a run has consumed standard input, which the next run would then lack.
#pragma once

#include <sys/types.h>

#include "os/descriptor.hpp"

namespace perftally::tool {

class StdinWatch {
 public:
  /// Records the state of standard input without reading from it.
  StdinWatch();

  [[nodiscard]] bool consumed() const;
  /// Also true for any file with data left, since mapping or reopening a file leaves no trace.
  [[nodiscard]] bool had_input() const { return file_has_data_ || consumed(); }

 private:
  enum class Kind { other, file, stream };

  Kind kind_ = Kind::other;
  off_t offset_ = 0;
  bool file_has_data_ = false;
  int bytes_waiting_ = 0;
  os::Descriptor reads_;  ///< An inotify descriptor, readable once the pipe has been read.
};

}  // namespace perftally::tool
