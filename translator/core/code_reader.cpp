#include "translator/core/code_reader.hpp"

#include "translator/linux/memory_calls.hpp"
#include "translator/x86_64/decoding/decoder.hpp"

namespace perftally::translator {

CodeReader::CodeReader(const Locked& lock, Address pc)
    : lock_{lock}, area_{code_map(lock).area(pc)}, needs_checks_{area_.changeable} {}

/// Works on a copy of the bytes, since another thread may be changing them.
void CodeReader::read(Instruction& instruction, Address pc) {
  instruction.pc = pc;
  instruction.shape.kind = InstructionKind::cut_short;
  instruction.starts_block = instruction.followed = instruction.is_listed = false;
  const bool is_known = page_floor(pc) == last_page_ && area_.range.contains(pc);
  if (!is_known && !can_read(pc)) return;
  const std::size_t in_page = page_floor(pc) + page_size - pc;
  if (in_page < sizeof instruction.bytes) {
    __builtin_memcpy(instruction.bytes, pointer<void>(pc), in_page);
    decode(lock_, instruction, in_page);
  }
  if (in_page >= sizeof instruction.bytes ||
      (instruction.shape.kind == InstructionKind::cut_short && can_read(pc + in_page))) {
    __builtin_memcpy(instruction.bytes, pointer<void>(pc), sizeof instruction.bytes);
    decode(lock_, instruction, Instruction::longest);
  }
  is_first_ = false;
}

bool CodeReader::can_read(Address address) {
  if (!area_.range.contains(address)) {
    CodeMap& map = code_map(lock_);
    const CodeArea next = is_first_ ? map.area(address) : map.known_area(address);
    if (!is_first_ && next.changeable != area_.changeable) return false;
    needs_checks_ = needs_checks_ || next.changeable;
    area_ = next;
  }
  return area_.executable && page_is_there(address);
}

/// A mapping may extend past the end of its file, or have been removed by a native thread.
bool CodeReader::page_is_there(Address address) {
  if (!is_first_ && fills_pages_itself()) return false;
  static Address seen[1024];
  Address& page = seen[address / page_size % 1024];
  if ((needs_checks_ || page != page_floor(address)) && !readable(address, 1)) return false;
  last_page_ = page = page_floor(address);
  return true;
}

}  // namespace perftally::translator
