#include "translator/linux/signals/rseq.hpp"

#include <cerrno>

#include "translator/core/pause.hpp"
#include "translator/x86_64/decoding/decoder.hpp"
#include "translator/x86_64/switch.hpp"

namespace perftally::translator {
namespace {

/// Far longer than any that is in use, and short enough for one trace.
constexpr Word longest_section = 1024;
/// How far from the instruction that names its descriptor a section may start.
constexpr Word farthest_section = 1 << 16;

struct KnownSection {
  RseqDescriptor copy;
  const RseqDescriptor* original;
};
constexpr std::uint32_t most_sections = 1 << 16;
Arena<KnownSection, most_sections> sections;

/// Lies in the fragment, just before the code that the kernel aborts to.
struct [[gnu::packed]] Header {
  Address abort;  ///< The program's handler.
  std::uint32_t length;
  std::uint32_t signature;
};
constexpr Word abort_stub_size = 40;

/// The constant that `lea reg, [rip + offset]` or `mov operand, constant` yields, or 0.
Address constant_of(const Instruction& instruction) {
  const Shape& shape = instruction.shape;
  const std::uint8_t opcode = instruction.bytes[shape.prefixes];
  if (opcode == 0x8d) return shape.rip_relative ? instruction.operand_address() : 0;
  if ((opcode != 0xc7 && (opcode & 0xf8) != 0xb8) || shape.immediate_size < 4) return 0;
  Address value = 0;
  __builtin_memcpy(&value, instruction.bytes + shape.length - shape.immediate_size, 4);
  if (shape.immediate_size == 8) __builtin_memcpy(&value, instruction.bytes + shape.length - 8, 8);
  // Only code at a fixed address names its data so, and that is not far from it.
  return value > instruction.pc && value - instruction.pc < (Word{1} << 30) ? value : 0;
}

bool looks_like_descriptor(const RseqDescriptor& found, Address pc) {
  constexpr std::uint32_t known_flags = 7;
  return found.version == 0 && (found.flags & ~known_flags) == 0 &&
         found.start - pc + farthest_section < 2 * farthest_section &&
         found.length - 1 < longest_section && found.abort - found.start >= found.length &&
         found.abort - pc + (Word{1} << 31) < Word{1} << 32 && readable(found.abort - 4, 4);
}

/// Whether a 64-bit `mov` to memory ends at `end`.
bool follows_store(const Locked& lock, Address end) {
  for (Address length = 3; length <= Instruction::longest && readable(end - length, 1); ++length) {
    Instruction before{.pc = end - length};
    __builtin_memcpy(before.bytes, pointer<void>(before.pc), length);
    if ((before.bytes[0] & 0xf8) != 0x48 || (before.bytes[1] != 0x89 && before.bytes[1] != 0xc7))
      continue;
    decode(lock, before, length);
    const Shape& shape = before.shape;
    if (shape.kind == InstructionKind::plain && shape.length == length &&
        (shape.events & bit(stores)) != 0)
      return true;
  }
  return false;
}

/// A table row such as `{0, function, 8, "name"}` looks like a descriptor too. A real section has
/// glibc's signature before its handler, or else starts right after the store that announces it.
bool describes_section(const Locked& lock, const RseqDescriptor& found) {
  constexpr std::uint32_t usual_signature = 0x53053053;
  std::uint32_t signature = 0;
  __builtin_memcpy(&signature, pointer<void>(found.abort - 4), 4);
  return signature == usual_signature ||
         (readable(found.start - 1, 1) && follows_store(lock, found.start));
}

/// Its library may have been unloaded.
bool is_still_there(const KnownSection& known) {
  return readable(address_of(known.original), sizeof *known.original) &&
         known.original->start == known.copy.start && known.original->length == known.copy.length &&
         known.original->abort == known.copy.abort;
}

/// Null if the thread has registered one that we do not know of.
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
  const Address address = constant_of(instruction);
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

RseqPrologue::RseqPrologue(FragmentWriter& code, const RseqDescriptor& section) {
  code.exit(Exit::rseq_section, section.start, 0xe9);
  header_ = code.here();
  auto& header = *pointer<Header>(header_);
  for (unsigned size = 0; size < sizeof header; ++size) code.bytes(0);
  header.abort = section.abort;
  __builtin_memcpy(&header.signature, pointer<void>(section.abort - 4), 4);
  code.store_dword(THREAD_EXIT, EXIT_RSEQ_ABORT);
  code.jump_anywhere(address_of(enter));
  while (code.here() != header_ + sizeof header + abort_stub_size) code.bytes(0xcc);

  // The kernel forgets a descriptor if it finds the thread outside its range, so it is set within.
  code.spill(rcx, r11);
  code.load(rcx, offsetof(Thread, rseq.area));
  code.load(r11, THREAD_SELF);
  code.offset(r11, r11, offsetof(Thread, rseq.descriptor));
  code.bytes(0x4c, 0x89, 0x59, offsetof(RseqArea, descriptor));  // mov [rcx + offset], r11
  code.unspill(rcx, r11);
}

void RseqPrologue::close(Address end) const {
  pointer<Header>(header_)->length =
      static_cast<std::uint32_t>(end - header_ - sizeof(Header) - abort_stub_size);
}

Address enter_rseq_section(Thread& thread, Address header_address) {
  const auto& header = *pointer<Header>(header_address);
  RseqArea* const area = area_of(counted_thread(thread), header.signature);
  if (area == nullptr) {
    thread.context.pc = header.abort;
    return 0;
  }
  RseqState& state = thread.rseq;
  state.area = area;
  state.at_abort = thread.context;
  state.at_abort.pc = header.abort;
  const Address abort_stub = header_address + sizeof header;
  state.descriptor = {
      .start = abort_stub + abort_stub_size, .length = header.length, .abort = abort_stub};
  return state.descriptor.start;
}

void leave_rseq_section(Thread& thread) {
  RseqState& state = thread.rseq;
  if (state.descriptor.abort == 0) return;
  __atomic_store_n(&state.area->descriptor, 0, __ATOMIC_RELAXED);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  state.descriptor.abort = 0;
}

void abort_rseq_section(Thread& thread) { thread.context = thread.rseq.at_abort; }

bool is_aborting(const Thread& thread, Address pc) {
  const Address stub = thread.rseq.descriptor.abort;
  return stub != 0 && pc - stub < abort_stub_size;
}

void unregister_own_rseq_area(Thread& thread) {
  constexpr int unregister = 1;
  RseqState& state = thread.rseq;
  if (state.area != &state.own_area) return;
  sys(SYS_rseq, state.area, sizeof state.own_area, unregister, state.own_signature);
  state.area = nullptr;
}

}  // namespace perftally::translator
