// Keeps the critical sections of restartable sequences (rseq) atomic.
//
// The kernel aborts a section if it preempts a thread within the section's addresses, but the
// translated copy lies elsewhere. So a section becomes one fragment, with a descriptor of its own
// for the kernel. The kernel does not say which instruction it interrupted. So an abort restores
// the registers from the start of the section, as if it had come before the first instruction.
#pragma once

#include "translator/core/thread.hpp"
#include "translator/x86_64/decoding/instruction.hpp"

namespace perftally::translator {

/// Learns of a section if the instruction takes the address of its descriptor.
void look_for_rseq_section(const Locked& lock, const Instruction& instruction);
/// The program's descriptor of the section that holds `pc`, or null.
const RseqDescriptor* rseq_section_at(Address pc);

// The back end defines the next two functions.

/// The address that the instruction loads as a constant, or 0.
Address address_loaded_by(const Instruction& instruction);
/// Whether the code around something that looks like a descriptor shows that it really is one.
bool describes_section(const Locked& lock, const RseqDescriptor& found);

/// Lies in the fragment, just before the stub that the kernel aborts to.
struct [[gnu::packed]] RseqHeader {
  static constexpr Word abort_stub_size = 40;

  Address abort;  ///< The program's handler.
  std::uint32_t length;
  std::uint32_t signature;
};

// For the calling thread.

/// Returns the address at which the translated section continues. If the section cannot be
/// protected, sends the program to its abort handler and returns 0. `header` is that of the
/// prologue.
Address enter_rseq_section(Thread& thread, Address header);
/// Call it on every exit from the code cache: the kernel must not read a descriptor of old code.
void leave_rseq_section(Thread& thread);
/// Takes the program to the abort handler of the section that it last entered.
void abort_rseq_section(Thread& thread);
/// Whether the kernel has just aborted a section, and sent the thread to `pc`.
bool is_aborting(const Thread& thread, Address pc);
/// Before the thread ends, goes native or calls rseq itself.
void unregister_own_rseq_area(Thread& thread);

}  // namespace perftally::translator
