// Reads and decodes the program's instructions for one trace.
#pragma once

#include "translator/core/code_map.hpp"
#include "translator/x86_64/decoding/instruction.hpp"

namespace perftally::translator {

class CodeReader {
 public:
  CodeReader(const Locked& lock, Address pc);

  /// The instruction's kind is `cut_short` if it cannot be part of this trace.
  void read(Instruction& instruction, Address pc);

  /// The area of the last instruction that was read.
  [[nodiscard]] const CodeArea& area() const { return area_; }
  /// Whether the bytes may change unseen.
  [[nodiscard]] bool needs_checks() const { return needs_checks_; }

 private:
  bool can_read(Address address);
  bool page_is_there(Address address);

  const Locked& lock_;
  CodeArea area_;
  Address last_page_ = 1;
  bool is_first_ = true;
  bool needs_checks_;
};

}  // namespace perftally::translator
