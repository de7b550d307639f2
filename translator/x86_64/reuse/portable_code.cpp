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

Word signed_field(Address end) { return static_cast<Word>(field<std::int32_t>(end)); }

void add_to_dword(Address end, Word amount) {
  set_field<std::uint32_t>(end, signed_field(end) + amount);
}
void add_to_word(Address end, Word amount) { set_field<Word>(end, field<Word>(end) + amount); }

}  // namespace

Word encoding_context(const CodeCache& cache, Address mapping) {
  const Word place =
      (mapping < low_memory ? mapping : 0) + (is_near(mapping, cache.address(0)) ? 1 : 0);
  return place ^ cache.branch_table().memory().start << 24;
}

bool make_portable(std::uint8_t* copy, Relocation relocation, Placement from) {
  const Address end = address_of(copy) + relocation.end;
  const auto target = [&] { return from.code + relocation.end + signed_field(end); };
  switch (relocation.kind) {
    case Relocation::counter:
      add_to_dword(end, -counter_of(from.first_block));
      return true;
    case Relocation::displacement:
      if (!is_near(from.mapping, code_cache().address(0)) || !is_near(target(), from.mapping))
        return false;
      set_field<std::uint32_t>(end, target() - from.mapping);
      return true;
    case Relocation::literal:
      set_field<std::uint32_t>(end, *pointer<Address>(target()) - from.mapping);
      return true;
    case Relocation::address:
      add_to_word(end, -from.mapping);
      return true;
    case Relocation::negated_address:
      add_to_word(end, from.mapping);
      return true;
    default:
      return true;
  }
}

void relocate(CodeCache& cache, Relocation::Kind kind, std::span<const std::uint16_t> ends,
              Placement to) {
  if (kind >= Relocation::address)
    return add_to_words(to.code, ends, kind == Relocation::address ? to.mapping : -to.mapping);
  for (const std::uint16_t offset : ends) {
    const Address end = to.code + offset;
    if (kind == Relocation::literal) {
      set_field<std::uint32_t>(end, cache.add_literal(to.mapping + signed_field(end)) - end);
    } else {
      add_to_dword(end,
                   kind == Relocation::counter ? counter_of(to.first_block) : to.mapping - end);
    }
  }
}

void add_to_words(Address base, std::span<const std::uint16_t> ends, Word amount) {
  for (const std::uint16_t end : ends) add_to_word(base + end, amount);
}

}  // namespace perftally::translator
