#include "translator/linux/signals/rseq.hpp"

#include <cerrno>

#include "translator/core/code_cache.hpp"
#include "translator/core/pause.hpp"

namespace perftally::translator {
namespace {

/// Far longer than any known critical section, and short enough for one trace.
constexpr Word longest_section = 1024;
/// How far from the instruction that names its descriptor a section may start.
constexpr Word farthest_section = 1 << 16;

struct KnownSection {
  RseqDescriptor copy;
  const RseqDescriptor* original;
};
constexpr std::uint32_t most_sections = 1 << 16;
Arena<KnownSection, most_sections> sections;

bool looks_like_descriptor(const RseqDescriptor& found, Address pc) {
  constexpr std::uint32_t known_flags = 7;
  return found.version == 0 && (found.flags & ~known_flags) == 0 &&
         found.start - pc + farthest_section < 2 * farthest_section &&
         found.length - 1 < longest_section && found.abort - found.start >= found.length &&
         found.abort - pc + (Word{1} << 31) < Word{1} << 32 && readable(found.abort - 4, 4);
}

/// False once the section's library has been unloaded.
bool is_still_there(const KnownSection& known) {
  return readable(address_of(known.original), sizeof *known.original) &&
         known.original->start == known.copy.start && known.original->length == known.copy.length &&
         known.original->abort == known.copy.abort;
}

/// The thread's rseq area. Registers ours if there is none. Null if an unknown area is registered.
RseqArea* area_of(Thread& thread, std::uint32_t signature) {
  RseqState& state = thread.rseq;
  const bool is_own = state.area == &state.own_area;
  if (is_own ? state.own_signature == signature : state.area != nullptr && state.area->cpu >= 0)
    return state.area;
  unregister_own_rseq_area(thread);
  state.own_area = {.cpu = -1};
  const long result = sys(SYS_rseq, &state.own_area, sizeof state.own_area, 0, signature);
  if (failed(result) && result != -ENOSYS) return nullptr;
  state.own_signature = signature;
  return state.area = &state.own_area;
}

}  // namespace

void look_for_rseq_section(const Locked& lock, const Instruction& instruction) {
  const Address address = address_loaded_by(instruction);
  if (address == 0 || address % alignof(RseqDescriptor) != 0 || !readable(address, 1)) return;
  const RseqDescriptor found = *pointer<RseqDescriptor>(address);
  if (!looks_like_descriptor(found, instruction.pc) || rseq_section_at(found.start) != nullptr ||
      !describes_section(lock, found)) {
    return;
  }
  if (sections.size() == 0) sections.allocate();
  if (sections.room() == 0) return;
  sections.add({found, pointer<RseqDescriptor>(address)});
  code_cache(lock).drop(lock, {found.start, found.start + found.length});
}

const RseqDescriptor* rseq_section_at(Address pc) {
  for (std::uint32_t index = sections.size(); index-- > 0;) {
    const KnownSection& known = sections[index];
    if (pc - known.copy.start < known.copy.length && is_still_there(known)) return &known.copy;
  }
  return nullptr;
}

bool has_rseq_sections() { return sections.size() != 0; }

Address enter_rseq_section(Thread& thread, Address header_address) {
  const auto& header = *pointer<RseqHeader>(header_address);
  RseqArea* const area = area_of(counted_thread(thread), header.signature);
  if (area == nullptr) {
    thread.context.pc = header.abort;
    return 0;
  }
  RseqState& state = thread.rseq;
  thread.ready_stand_in = nullptr;  // Only this Thread's dispatcher can leave the section.
  state.area = area;
  state.at_abort = thread.context;
  state.at_abort.pc = header.abort;
  const Address abort_stub = header_address + sizeof header;
  state.descriptor = {.start = abort_stub + RseqHeader::abort_stub_size,
                      .length = header.length,
                      .abort = abort_stub};
  return state.descriptor.start;
}

void leave_rseq_section(Thread& thread) {
  RseqState& state = thread.rseq;
  if (state.descriptor.abort == 0) return;
  __atomic_store_n(&state.area->descriptor, 0, __ATOMIC_RELAXED);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  state.descriptor.abort = 0;
}

void abort_rseq_section(Thread& thread) {
  thread.context = thread.rseq.at_abort;
  thread.running_totals.valid_events = 0;
}

bool is_aborting(const Thread& thread, Address pc) {
  const Address stub = thread.rseq.descriptor.abort;
  return stub != 0 && pc - stub < RseqHeader::abort_stub_size;
}

void unregister_own_rseq_area(Thread& thread) {
  constexpr int unregister = 1;
  RseqState& state = thread.rseq;
  if (state.area != &state.own_area) return;
  sys(SYS_rseq, state.area, sizeof state.own_area, unregister, state.own_signature);
  state.area = nullptr;
}

}  // namespace perftally::translator
