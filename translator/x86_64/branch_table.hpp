// The branch table takes an indirect branch to the translation of its target. It needs no lock and
// changes no flag.
//
// The branch spills rcx and r11, puts its target in r11, and jumps through a table that is indexed
// by the target's low 16 bits. Each slot leads to a chain of *entries*. An entry compares r11 with
// the address of its block. On a match it restores the two registers and falls into the block, and
// otherwise it jumps to the next entry. The chain ends at enter_miss.
#pragma once

#include <utility>

#include "translator/support/range_set.hpp"
#include "translator/x86_64/assembler.hpp"

namespace perftally::translator {

class BranchTable {
 public:
  static constexpr std::size_t size = 1 << 16;
  static constexpr std::size_t spare_size = huge_page_size - size * sizeof(Address);

  /// Every chain ends at `miss`, which must be within a near jump of all entries.
  void allocate(Address miss);
  /// Starts an empty table wherever there is room, and returns the memory of the old one.
  Range move();
  void clear();
  /// Changes the end of the chains. The table must be empty.
  void aim_misses(Address miss) {
    if (std::exchange(miss_, miss) != miss) clear();
  }

  [[nodiscard]] Address chain_of(Address pc) const {
    return __atomic_load_n(&chains_[pc % size], __ATOMIC_ACQUIRE);
  }

  /// The table, and any spare() memory.
  [[nodiscard]] Range memory() const {
    return {address_of(chains_), address_of(chains_ + size) + spare_size_};
  }
  /// The rest of the table's huge page, which the caller may use. 0 once the table has moved.
  [[nodiscard]] Address spare() const { return spare_size_ != 0 ? address_of(chains_ + size) : 0; }

  /// A jump to this address enters the dispatcher, which then finds the branch target in r11.
  [[nodiscard]] Address miss() const { return miss_; }

  /// Emits the jump through the table.
  void write_jump(Assembler& code) const;
  /// Call it before the first hot trace is emitted.
  static void expect_hot_entries();
  /// Emits the comparison with which an entry starts. It must be the start of a fragment.
  static void write_test(Assembler& code, Address pc);

  void insert(Address pc, Address entry);
  void remove(Address pc, Address entry);

 private:
  Address* chains_ = nullptr;
  std::size_t spare_size_ = 0;
  Address miss_ = 0;
};

}  // namespace perftally::translator
