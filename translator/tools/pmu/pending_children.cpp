#include "translator/tools/pmu/pending_children.hpp"

#include "translator/tools/pmu/event_table.hpp"

namespace perftally::translator::pmu {
namespace {

/// An entry is a serial and then an id, so that it changes in one step.
constexpr unsigned tid_bits = 23;
constexpr Word tid_mask = (Word{1} << tid_bits) - 1;

std::atomic<Word>& entry_of(Word serial) { return table->births[serial % Table::most_births]; }

}  // namespace

void announce_birth(Word serial) { entry_of(serial) = serial << tid_bits; }

void name_birth(Word serial, int tid) {
  Word unnamed = serial << tid_bits;
  entry_of(serial).compare_exchange_strong(unnamed, unnamed | static_cast<Word>(tid));
}

void forget_birth(Word serial) {
  Word entry = entry_of(serial);
  while (entry >> tid_bits == serial && !entry_of(serial).compare_exchange_weak(entry, 0)) {
  }
}

Word serial_of_newborn(int tid) {
  Word newest = 0;  // One that was killed before it ran stays here, and its id may come again.
  for (const Word entry : table->births) {
    if ((entry & tid_mask) == static_cast<Word>(tid) && entry > newest) newest = entry;
  }
  return newest >> tid_bits;
}

bool has_unnamed_birth() {
  for (const Word entry : table->births) {
    if (entry != 0 && (entry & tid_mask) == 0) return true;
  }
  return false;
}

}  // namespace perftally::translator::pmu
