#include "translator/x86_64/reuse/portable_code.hpp"

#include "translator/x86_64/increments.hpp"

namespace perftally::translator {
namespace {

/// Code below this may name addresses in 32 bits, and so fits only the same address.
constexpr Address low_memory = Address{8} << 30;
/// Twice this leaves room for the code cache's size within a 32-bit displacement.
constexpr Word reach = Word{960} << 20;

bool is_near(Address one, Address other) { return one - other + reach < 2 * reach; }

/// The field of type T that ends at `end`. It may be unaligned.
template <class T>
T field(Address end) {
  T value{};
  __builtin_memcpy(&value, pointer<void>(end - sizeof value), sizeof value);
  return value;
}

template <class T>
void set_field(Address end, Word value) {
  const auto narrow = static_cast<T>(value);
  __builtin_memcpy(pointer<void>(end - sizeof narrow), &narrow, sizeof narrow);
}

Word signed_field(Address end) { return static_cast<Word>(Word(field<std::int32_t>(end))); }

void add_to_dword(Address end, Word amount) {
  set_field<std::uint32_t>(end, signed_field(end) + amount);
}
void add_to_word(Address end, Word amount) { set_field<Word>(end, field<Word>(end) + amount); }

}  // namespace

Word encoding_context(const CodeCache& cache, Address mapping) {
  const Word place = mapping < low_memory ? mapping : is_near(mapping, cache.address(0)) ? 1 : 2;
  return place ^ cache.branch_table().memory().start << 24;
}

bool make_portable(std::uint8_t* copy, std::span<const Relocation> relocations, Placement from) {
  for (const Relocation relocation : relocations) {
    const Address end = address_of(copy) + relocation.end;
    const auto target = [&] { return from.code + relocation.end + signed_field(end); };
    switch (relocation.kind) {
      case Relocation::counter:
        add_to_dword(end, -counter_of(from.first_block));
        break;
      case Relocation::displacement:
        if (!is_near(from.mapping, code_cache().address(0)) || !is_near(target(), from.mapping))
          return false;
        set_field<std::uint32_t>(end, target() - from.mapping);
        break;
      case Relocation::literal:
        set_field<std::uint32_t>(end, *pointer<Address>(target()) - from.mapping);
        break;
      case Relocation::address:
        add_to_word(end, -from.mapping);
        break;
      case Relocation::negated_address:
        add_to_word(end, from.mapping);
        break;
      case Relocation::link:
        set_field<std::uint32_t>(end, 0);
        break;
      default:
        break;
    }
  }
  return true;
}

void relocate(CodeCache& cache, std::span<const Relocation> relocations, Placement to) {
  for (const Relocation relocation : relocations) {
    const Address end = to.code + relocation.end;
    if (relocation.kind <= Relocation::displacement) {
      const bool is_counter = relocation.kind == Relocation::counter;
      add_to_dword(end, is_counter ? counter_of(to.first_block) : to.mapping - end);
    } else if (relocation.kind == Relocation::literal) {
      set_field<std::uint32_t>(end, cache.add_literal(to.mapping + signed_field(end)) - end);
    } else if (relocation.kind <= Relocation::negated_address) {
      add_to_word(end, relocation.kind == Relocation::address ? to.mapping : -to.mapping);
    }
  }
}

void make_portable(std::span<RecoveryStep> steps, Address mapping) { relocate(steps, -mapping); }

void relocate(std::span<RecoveryStep> steps, Address mapping) {
  for (std::size_t index = 0; index < steps.size(); ++index) {
    if (steps[index].effect != RecoveryStep::goes_to) continue;
    index += 2;
    add_to_word(address_of(&steps[index] + 1), mapping);
  }
}

}  // namespace perftally::translator
