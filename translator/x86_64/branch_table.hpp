// How an indirect branch finds the translation of its target, without a flag or a lock.
//
// The branch spills rcx and r11, puts its target in r11, and jumps through a table indexed by the
// low 16 bits. That leads to a chain of *entries*. Each compares r11 with its own address, and
// either unspills the two and falls into its block, or jumps to the next. The last goes to
// enter_miss.
#pragma once

#include <utility>

#include "translator/support/range_set.hpp"
#include "translator/x86_64/assembler.hpp"

namespace perftally::translator {

class BranchTable {
 public:
  /// `miss` is within reach of all entries.
  void allocate(Address miss);
  /// Starts an empty table wherever there is room, and returns the memory of the old one.
  Range move();
  void clear();
  /// For an empty table.
  void aim_misses(Address miss) {
    if (std::exchange(miss_, miss) != miss) clear();
  }

  [[nodiscard]] Address chain_of(Address pc) const {
    return __atomic_load_n(&chains_[pc % size], __ATOMIC_ACQUIRE);
  }

  [[nodiscard]] Range memory() const { return {address_of(chains_), address_of(chains_ + size)}; }

  /// Takes a branch to r11 through the translator.
  [[nodiscard]] Address miss() const { return miss_; }

  /// The jump through the table.
  void write_jump(Assembler& code) const;
  /// Makes rcx zero if r11 is `pc`.
  static void write_difference(Assembler& code, Address pc);
  /// The test that starts an entry.
  static void write_test(Assembler& code, Address pc);

  void insert(Address pc, Address entry);
  void remove(Address pc, Address entry);

 private:
  static constexpr std::size_t size = 1 << 16;

  Address* chains_ = nullptr;
  Address miss_ = 0;
};

}  // namespace perftally::translator
