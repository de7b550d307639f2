// Tells whether a run has used up some of our standard input, which the next run would then lack.
#pragma once

#include <sys/types.h>

#include <string>

namespace perftally::run {

class StdinWatch {
 public:
  /// Looks at standard input, and takes nothing from it.
  StdinWatch();

  [[nodiscard]] bool consumed() const;

 private:
  enum class Kind { harmless, file, stream };

  Kind kind_ = Kind::harmless;
  off_t offset_ = 0;
  std::string waiting_;  ///< The start of what a stream held.
  bool at_end_ = false;
};

}  // namespace perftally::run
