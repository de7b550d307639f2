// The stubs through which translated code enters the translator, which may be too far away for a
// direct jump. Each unlinked exit has one. The first few are shared *gateways* into switch.S.
#pragma once

#include "translator/x86_64/assembler.hpp"
#include "translator/x86_64/switch.hpp"

namespace perftally::translator {

class ExitStubs {
 public:
  /// The number of each gateway's stub. A gateway fills two stubs.
  enum Gateway : std::uint8_t { plain = 0, spilled = 2, table_miss = 4 };
  static constexpr std::size_t stub_size = 17;
  /// Each gateway has a twin this many stubs further on, for code that fills the logs.
  static constexpr std::uint32_t to_twin = 6;
  static constexpr std::uint32_t first_exit = 2 * to_twin;

  void write_gateways(Address start) {
    start_ = start;
    write_gateway(plain, enter);
    write_gateway(spilled, enter_stale);
    write_gateway(table_miss, enter_miss);
  }

  [[nodiscard]] Address gateway(Gateway which) const {
    return stub(process.fills_logs ? which + to_twin : std::uint32_t{which});
  }

  /// Writes the stub of `exit`, and returns its address.
  [[nodiscard]] Address write(std::uint32_t exit, Gateway through) const {
    Assembler code{stub(exit)};
    code.store_dword(THREAD_EXIT, exit);
    code.jump_near(gateway(through));
    return stub(exit);
  }

  /// Makes resume() go to `code` as an indirect branch would, or to the dispatcher if that is 0.
  void aim(Thread& thread, Address code) const {
    // The logs may be turned on at this very moment, but not while there is code to go to.
    thread.entry = code == 0 ? stub(table_miss) : code;
    thread.destination =
        address_of(code != 0 && process.fills_logs ? resume_logging : resume_by_table);
  }

 private:
  [[nodiscard]] Address stub(std::uint32_t index) const { return start_ + index * stub_size; }

  void write_gateway(Gateway which, const char* target) const {
    Assembler{stub(which)}.jump_anywhere(address_of(target));
    Assembler twin{stub(which + to_twin)};
    twin.store(THREAD_CURSORS, r10);
    twin.load(r10, spill_slot(r10));
    if (which == plain) twin.load(r11, spill_slot(r11));
    twin.jump_near(stub(which));
  }

  Address start_ = 0;
};

}  // namespace perftally::translator
