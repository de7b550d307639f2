#include "translator/x86_64/branch_table.hpp"

#include <sys/mman.h>

#include "translator/support/memory.hpp"
#include "translator/x86_64/linux/kernel_abi.hpp"

namespace perftally::translator {
namespace {

/// An entry starts with the jump that it takes if it does not match. Branches arrive after that.
constexpr Address link_size = 1 + jump_operand_size;

Address link_before(Address arrival) { return arrival - jump_operand_size; }

/// `loop` falls through on a match, which needs no entry in the CPU's branch predictor. Intel's is
/// slow, but that matters less in cold code, so the CPU is asked only once code gets hot.
bool avoids_loop;

}  // namespace

void BranchTable::allocate(Address miss) {
  // Below 2 GB, a jump can address the table without a register. This huge page is unlikely to be
  // wanted: programs pick rounder addresses, and AddressSanitizer starts at 0x7fff8000.
  constexpr Address unwanted = 0x7fc00000;
  const Address start = map_anonymous(huge_page_size, PROT_READ | PROT_WRITE, unwanted, MAP_32BIT);
  miss_ = miss;
  if (start == 0) {
    move();
  } else {
    use_huge_pages(start, huge_page_size);
    chains_ = pointer<Address>(start);
    spare_size_ = spare_size;
    clear();
  }
}

Range BranchTable::move() {
  constexpr Word bytes = size * sizeof(Address);
  auto* chains = pointer<Address>((reserve(2 * bytes) + bytes - 1) & ~(bytes - 1));
  for (std::size_t index = 0; index < size; ++index) chains[index] = miss_;
  const Range old = memory();
  spare_size_ = 0;
  __atomic_store_n(&chains_, chains, __ATOMIC_RELEASE);
  return old;
}

void BranchTable::clear() {
  for (std::size_t index = 0; index < size; ++index) {
    __atomic_store_n(&chains_[index], miss_, __ATOMIC_RELAXED);
  }
}

void BranchTable::write_jump(Assembler& code) const {
  const Address table = address_of(chains_);
  const bool near = fits_32_bits(table);
  if (near) {
    code.bytes(0x41, 0x0f, 0xb7, 0xcb);  // movzx ecx, r11w
  } else {
    code.move(rcx, table / sizeof(Address));  // A far table is aligned to its size.
    code.bytes(0x66, 0x44, 0x89, 0xd9);       // mov cx, r11w
  }
  code.bytes(0xff, 0x24, 0xcd);  // jmp [table + 8 * rcx]
  code.dword(near ? table : 0);
}

void BranchTable::expect_hot_entries() { avoids_loop = is_intel(); }

void BranchTable::write_test(Assembler& code, Address pc) {
  const Address link = code.here();
  code.jump_near(link);
  const Word addend = (avoids_loop ? 0 : 1) - pc;
  if (fits_32_bits(-pc)) {
    code.offset(rcx, r11, addend);
  } else {
    code.move(rcx, addend);
    code.relocate(Relocation::negated_address);
    code.add(rcx, r11);
  }
  if (avoids_loop) code.bytes(0xe3, 2);                           // jrcxz over the next jump
  code.bytes(avoids_loop ? 0xeb : 0xe2, link - code.here() - 2);  // jmp or loop
}

void BranchTable::insert(Address pc, Address entry) {
  const Address arrival = entry + link_size;
  aim_jump(link_before(arrival), chain_of(pc));
  __atomic_store_n(&chains_[pc % size], arrival, __ATOMIC_RELEASE);
}

void BranchTable::remove(Address pc, Address entry) {
  const Address arrival = entry + link_size;
  const Address rest = jump_target(link_before(arrival));
  Address before = chain_of(pc);
  if (before == arrival) {
    __atomic_store_n(&chains_[pc % size], rest, __ATOMIC_RELEASE);
    return;
  }
  while (jump_target(link_before(before)) != arrival) before = jump_target(link_before(before));
  aim_jump(link_before(before), rest);
}

}  // namespace perftally::translator
