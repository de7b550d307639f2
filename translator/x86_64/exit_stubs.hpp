// The stubs through which translated code enters the translator, which may be too far away for a
// direct jump. Each unlinked exit has a stub, which jumps to a *gateway*: shared code, in the first
// few stub slots, that jumps on to an entry point in switch.S.
#pragma once

#include <utility>

#include "translator/x86_64/assembler.hpp"
#include "translator/x86_64/switch.hpp"

namespace perftally::translator {

class ExitStubs {
 public:
  /// The index of each gateway's first stub slot; a gateway takes two slots. `spilled` is for code
  /// that has already spilled rcx and r11, and `table_miss` for a miss in the BranchTable.
  /// `flags_in_ax` is for a code check, which has spilled rax.
  enum Gateway : std::uint8_t { plain = 0, spilled = 2, table_miss = 4, flags_in_ax = 6 };
  static constexpr std::size_t stub_size = 17;
  /// Each gateway has a second version this many slots further on, for code that logs accesses and
  /// branches (see logs.hpp). It saves the log cursors and restores the program's r10 first.
  static constexpr std::uint32_t logging_offset = 8;
  static constexpr std::uint32_t first_exit = 2 * logging_offset;

  /// The first stubs lie in early memory, and the others from `start` on.
  void write_gateways(Address start) {
    early_start_ = take_early_memory(early_stubs * stub_size);
    start_ = start;
    write_gateway(plain, enter);
    write_gateway(spilled, enter_spilled);
    write_gateway(table_miss, enter_miss);
    for (const std::uint32_t offset : {0U, logging_offset}) {
      Assembler code{stub(flags_in_ax + offset)};
      code.copy_flags_from_ax();
      code.load(rax, spill_slot(rax));
      code.jump_near(stub(plain + offset));
    }
  }

  [[nodiscard]] Address gateway(Gateway which) const {
    return stub(process.fills_logs ? which + logging_offset : std::uint32_t{which});
  }

  /// Writes a stub for `exit`, and returns its address.
  [[nodiscard]] Address write(std::uint32_t exit, Gateway through) {
    const Address start = stub(take_slot(exit));
    Assembler code{start};
    code.store_dword(THREAD_EXIT, exit);
    code.jump_near(gateway(through));
    return start;
  }

  /// Frees the stub of `exit`, if that is what `start` is. No thread may be about to run it.
  void release(std::uint32_t exit, Address start) {
    const Word early = (start - early_start_) / stub_size;
    const Word slot = early < early_stubs ? early : (start - start_) / stub_size + early_stubs;
    if (slot >= pooled_stubs || operand_of(slot) != exit) return;
    operand_of(slot) = ~std::exchange(first_free_, static_cast<std::uint32_t>(slot));
  }

  void release_all() {
    first_free_ = 0;
    first_unused_ = first_exit;
  }

  /// How many exits `size` bytes from `start` on can serve.
  static constexpr Word exits_in(Word size) {
    return size / stub_size + early_stubs - pooled_stubs;
  }

  /// Makes resume() enter `code` as an indirect branch would. If `code` is 0, resume() goes to the
  /// dispatcher.
  void aim(Thread& thread, Address code) const {
    // If `code` is 0, another thread may be turning logging on, so do not rely on fills_logs then.
    thread.entry = code == 0 ? stub(table_miss) : code;
    thread.destination =
        address_of(code != 0 && process.fills_logs ? resume_logging : resume_by_table);
  }

 private:
  static constexpr std::uint32_t early_stubs = 15 << 10;
  /// Most exits are linked and need no stub, so stubs come from a pool. Once that is used up, an
  /// exit takes its own slot after the pool.
  static constexpr std::uint32_t pooled_stubs = early_stubs + huge_page_size / stub_size;

  std::uint32_t take_slot(std::uint32_t exit) {
    if (first_free_ != 0) return std::exchange(first_free_, ~operand_of(first_free_));
    return first_unused_ < pooled_stubs ? first_unused_++ : pooled_stubs + exit;
  }

  /// The exit's index, or in a free stub the complement of the next free slot.
  using Operand [[gnu::aligned(1)]] = std::uint32_t;
  [[nodiscard]] Operand& operand_of(Word slot) const {
    return *reinterpret_cast<Operand*>(stub(static_cast<std::uint32_t>(slot)) + 8);
  }

  [[nodiscard]] Address stub(std::uint32_t index) const {
    return index < early_stubs ? early_start_ + index * stub_size
                               : start_ + (index - early_stubs) * stub_size;
  }

  void write_gateway(Gateway which, const char* target) const {
    Assembler{stub(which)}.jump_anywhere(address_of(target));
    Assembler twin{stub(which + logging_offset)};
    twin.store(THREAD_CURSORS, r10);
    twin.load(r10, spill_slot(r10));
    if (which == plain) twin.load(r11, spill_slot(r11));
    twin.jump_near(stub(which));
  }

  Address early_start_ = 0;
  Address start_ = 0;
  std::uint32_t first_free_ = 0;
  std::uint32_t first_unused_ = 0;
};

}  // namespace perftally::translator
