// Keeps the critical sections of restartable sequences (rseq) atomic.
//
// The kernel aborts a section if it preempts a thread within the section's addresses, and the
// translated copy lies elsewhere. So a section becomes one fragment, which gives the kernel a
// descriptor of its own. The kernel does not say where it struck. An abort therefore restores the
// registers that the section began with, as if it had come before the first instruction.
#pragma once

#include <ucontext.h>

#include "translator/x86_64/fragment_writer.hpp"

namespace perftally::translator {

/// Learns of a section if the instruction takes the address of its descriptor.
void look_for_rseq_section(const Locked& lock, const Instruction& instruction);
/// The program's descriptor of the section that holds `pc`, or null.
const RseqDescriptor* rseq_section_at(Address pc);

/// Writes what comes before a section's first block.
class RseqPrologue {
 public:
  RseqPrologue(FragmentWriter& code, const RseqDescriptor& section);
  /// `end` follows the copy of the section's last instruction, which commits it.
  void close(Address end) const;

 private:
  Address header_;
};

// For the calling thread.

/// Returns where the section's copy goes on. If it cannot be protected, takes the program to its
/// abort handler and returns 0. `header` follows the jump of the prologue's exit.
Address enter_rseq_section(Thread& thread, Address header);
/// Whenever it leaves the code cache, since the kernel must not read a descriptor of old code.
void leave_rseq_section(Thread& thread);
/// Takes the program to the abort handler of the section that it last entered.
void abort_rseq_section(Thread& thread);
/// Whether the kernel has just aborted a section, and sent the thread to `pc`.
bool is_aborting(const Thread& thread, Address pc);
/// Before the thread ends, goes native or calls rseq itself.
void unregister_own_rseq_area(Thread& thread);

}  // namespace perftally::translator
