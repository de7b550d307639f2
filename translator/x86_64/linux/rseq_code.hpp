// The code that protects the translation of an rseq section. See linux/signals/rseq.hpp.
#pragma once

#include "translator/linux/signals/rseq.hpp"
#include "translator/x86_64/fragment_writer.hpp"

namespace perftally::translator {

/// Writes what comes before a section's first block.
class RseqPrologue {
 public:
  RseqPrologue(FragmentWriter& code, const RseqDescriptor& section);
  /// `end` is the address after the copy of the section's last instruction, the commit.
  void close(Address end) const;

 private:
  Address header_;
};

}  // namespace perftally::translator
