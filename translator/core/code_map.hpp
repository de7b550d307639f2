// Tracks which of the program's memory is code, and whether that code can change without a system
// call.
#pragma once

#include "translator/core/process.hpp"
#include "translator/support/range_set.hpp"

namespace perftally::translator {

struct CodeArea {
  Range range;
  bool executable;
  bool changeable;  ///< Writable, or able to change in some other way that we would not see.
};

class CodeMap {
 public:
  /// Which code counts as changeable, whatever its mapping.
  enum class Checked : std::uint8_t { none, all_but_watched, all };

  /// The area around `address`, according to the system calls seen so far.
  [[nodiscard]] CodeArea known_area(Address address) const;
  /// The same, but asks the kernel unless the address is known to be executable.
  CodeArea area(Address address);

  [[nodiscard]] bool has_code(Range range) const { return executable_.overlaps(range); }
  [[nodiscard]] bool has_shared(Range range) const { return shared_.overlaps(range); }
  /// See code_files.hpp.
  [[nodiscard]] bool has_watched(Range range) const { return watched_.overlaps(range); }

  [[nodiscard]] const RangeSet& watched() const { return watched_; }
  /// Whether `address` is in writable code that nothing changes but stores to that very address.
  [[nodiscard]] bool changes_only_by_stores(Address address) const;
  /// The pages that the program believes to be writable, but are not. See frozen_code.hpp.
  [[nodiscard]] const RangeSet& frozen() const { return frozen_; }

  /// `shared` means that the contents can change even while it is read-only.
  void note_mapping(Range range, int protection, bool shared);
  void note_protection(Range range, int protection);
  /// Call before the program's first shared mapping is noted.
  void expect_shared_mappings() { shared_.reserve(); }
  /// Reserves at once the tables that would otherwise be reserved when they are first needed.
  void reserve_tables() {
    shared_.reserve();
    writable_.reserve();
  }
  void note_shared(Range range);
  void note_watched(Range range) { watched_.add(range); }
  void note_frozen(Range range);
  void note_thawed(Range range);
  /// Treats more code as changeable. Returns whether existing translations may now lack checks.
  bool check_more(Checked checked);
  /// Restores a consistent state after a thread was killed while it held the lock.
  void repair();
  void forget(Range range) { note_mapping(range, 0, false); }
  void forget_all();

 private:
  void ask_kernel(Address address);

  RangeSet executable_;
  RangeSet writable_;  ///< Holds only memory that is also executable.
  RangeSet shared_;
  RangeSet watched_;
  RangeSet frozen_;  ///< In `executable_`, and not in `writable_`.
  Checked checked_ = Checked::none;
  bool has_had_unwatched_code_ = false;  ///< Some code was translated without checks or a watch.
};

CodeMap& code_map(const Locked& lock);

}  // namespace perftally::translator
