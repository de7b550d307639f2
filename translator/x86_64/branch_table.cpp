#include "translator/x86_64/branch_table.hpp"

#include <sys/mman.h>

#include "translator/support/memory.hpp"

namespace perftally::translator {
namespace {

constexpr std::uint8_t short_test = 0x49;  // The first byte of `lea rcx, [r11 + offset]`.

/// The operand of the jump that an entry takes if it does not match.
Address link_of(Address entry) {
  const auto* byte = pointer<std::uint8_t>(entry);
  byte += *byte == short_test ? 9 : 16;
  while (*byte != 0xe9) ++byte;
  return address_of(byte + 1);
}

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

void BranchTable::write_difference(Assembler& code, Address pc) {
  if (fits_32_bits(-pc)) {
    code.bytes(short_test, 0x8d, 0x8b);
    code.dword(-pc);
  } else {
    code.move(rcx, -pc);
    code.relocate(Relocation::negated_address);
    code.add(rcx, r11);
  }
}

void BranchTable::write_test(Assembler& code, Address pc) {
  write_difference(code, pc);
  const Address matches = code.skip(0xe3);  // jrcxz
  code.patchable(0xe9);
  code.relocate(Relocation::link);
  code.land(matches);
}

void BranchTable::insert(Address pc, Address entry) {
  aim_jump(link_of(entry), chain_of(pc));
  __atomic_store_n(&chains_[pc % size], entry, __ATOMIC_RELEASE);
}

void BranchTable::remove(Address pc, Address entry) {
  const Address rest = jump_target(link_of(entry));
  Address before = chain_of(pc);
  if (before == entry) {
    __atomic_store_n(&chains_[pc % size], rest, __ATOMIC_RELEASE);
    return;
  }
  while (jump_target(link_of(before)) != entry) before = jump_target(link_of(before));
  aim_jump(link_of(before), rest);
}

}  // namespace perftally::translator
