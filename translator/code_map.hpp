// Which of the program's memory is code, and whether that can change without a system call.
#pragma once

#include "translator/process.hpp"
#include "translator/range_set.hpp"

namespace perftally::translator {

struct CodeArea {
  Range range;
  bool executable;
  bool changeable;  ///< Writable, or seen through another mapping that may be.
};

class CodeMap {
 public:
  /// As far as we have been told.
  [[nodiscard]] CodeArea known_area(Address address) const;
  /// Asks the kernel, unless it is known to be executable.
  CodeArea area(Address address);

  [[nodiscard]] bool has_code(Range range) const { return executable_.overlaps(range); }
  [[nodiscard]] bool has_shared(Range range) const { return shared_.overlaps(range); }

  void note_mapping(Range range, int protection, bool shared);
  void note_protection(Range range, int protection);
  void forget(Range range) { note_mapping(range, 0, false); }
  void forget_all();

 private:
  RangeSet executable_;
  RangeSet writable_;  ///< Only where executable.
  RangeSet shared_;
};

CodeMap& code_map(const Locked& lock);

}  // namespace perftally::translator
