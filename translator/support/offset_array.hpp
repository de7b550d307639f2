// An array at an offset in a block of memory.
#pragma once

#include "translator/support/system.hpp"

namespace perftally::translator {

/// Pointers would take a register each. These share the block's, if their offsets are constants.
template <class Item>
struct OffsetArray {
  Address block;
  Word offset;

  Item& operator[](Word index) const {
    return *pointer<Item>(block + index * sizeof(Item) + offset);
  }
};

}  // namespace perftally::translator
