// Which of the program's memory each system call may write to.
#pragma once

#include <algorithm>

#include "translator/linux/system_calls.hpp"

namespace perftally::translator {

inline Range bytes_at(Address start, Word size) { return {start, start + std::min(size, ~start)}; }

struct CallOutputs {
  enum Kind : std::uint8_t {
    unknown,   ///< It may write anywhere, even after it has returned.
    direct,    ///< It writes only where its arguments point.
    indirect,  ///< It also follows pointers in memory, or must not overlap with a freeze.
  };

  Kind kind;
  std::uint8_t objects;  ///< A bit for each argument that points to at most a page of output.
  std::uint8_t arrays;   ///< A bit for each argument that points to an array.
  std::uint8_t count;    ///< The index of the argument that gives the arrays' length.
  std::uint8_t element_size;

  template <class Visitor>
  void for_each_range(const SystemCall& call, Visitor visit) const {
    const Word length = std::min(call.arguments[count], Word{1} << 48);
    for (unsigned index = 0; index < std::size(call.arguments); ++index) {
      const Address start = call.arguments[index];
      if (start == 0) continue;
      if ((objects >> index & 1) != 0) visit(bytes_at(start, page_size));
      if ((arrays >> index & 1) != 0) visit(bytes_at(start, length * element_size));
    }
  }
};

/// Reads none of the program's memory.
CallOutputs outputs_of(const SystemCall& call);

}  // namespace perftally::translator
