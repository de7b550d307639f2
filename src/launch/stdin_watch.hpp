// Tells whether a run has used up some of our standard input, which the next run would then lack.
#pragma once

#include <sys/types.h>

#include "os/descriptor.hpp"

namespace perftally::tool {

class StdinWatch {
 public:
  /// Looks at standard input, and takes nothing from it.
  StdinWatch();

  [[nodiscard]] bool consumed() const;
  /// A file may be read with no sign of it: mapped, or opened again as /dev/stdin.
  [[nodiscard]] bool had_input() const { return file_has_data_ || consumed(); }

 private:
  enum class Kind { harmless, file, stream };

  Kind kind_ = Kind::harmless;
  off_t offset_ = 0;
  bool file_has_data_ = false;
  int bytes_waiting_ = 0;
  os::Descriptor reads_;  ///< Has something to read once a pipe has been read from.
};

}  // namespace perftally::tool
