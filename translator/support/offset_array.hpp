// An array that is addressed as a base plus an offset, to save registers in hot loops.
#pragma once

#include "translator/support/system.hpp"

namespace perftally::translator {

/// Arrays at constant offsets share one base, `block`. A pointer to each would take a register.
template <class Item>
struct OffsetArray {
  Address block;
  Word offset;

  Item& operator[](Word index) const {
    return *pointer<Item>(block + index * sizeof(Item) + offset);
  }
};

}  // namespace perftally::translator
