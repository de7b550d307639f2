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

/// If the instruction loads the address of an rseq descriptor, records that critical section.
void look_for_rseq_section(const Locked& lock, const Instruction& instruction);
/// The program's descriptor of the section that holds `pc`, or null.
const RseqDescriptor* rseq_section_at(Address pc);
bool has_rseq_sections();

// The next two functions are defined in x86_64/.

/// The address that the instruction loads as a constant, or 0.
Address address_loaded_by(const Instruction& instruction);
/// Whether the surrounding code confirms that `found` is a descriptor, and not similar data.
bool describes_section(const Locked& lock, const RseqDescriptor& found);

/// Lies in the fragment, just before the stub that the kernel aborts to.
struct [[gnu::packed]] RseqHeader {
  static constexpr Word abort_stub_size = 40;

  Address abort;  ///< The program's abort handler.
  std::uint32_t length;
  std::uint32_t signature;
};

// The functions below must be given the calling thread.

/// Returns the address at which the translated section continues. If the section cannot be
/// protected, sends the program to its abort handler and returns 0. `header` is the address of the
/// fragment's RseqHeader.
Address enter_rseq_section(Thread& thread, Address header);
/// Call it on every exit from the code cache, or the kernel may use a stale descriptor.
void leave_rseq_section(Thread& thread);
/// Takes the program to the abort handler of the section that it last entered.
void abort_rseq_section(Thread& thread);
/// Whether the kernel has just aborted a section, and sent the thread to `pc`.
bool is_aborting(const Thread& thread, Address pc);
/// Call it before the thread ends, goes native or makes its own rseq system call.
void unregister_own_rseq_area(Thread& thread);

}  // namespace perftally::translator
