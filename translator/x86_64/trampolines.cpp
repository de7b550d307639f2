#include "translator/x86_64/trampolines.hpp"

#include <sys/mman.h>

#include "translator/support/memory.hpp"
#include "translator/x86_64/assembler.hpp"
#include "translator/x86_64/switch.hpp"

namespace perftally::translator {
namespace {

// Trampolines come in hash tables, each twice as large as the one before. The first is static.
constexpr unsigned most_tables = 16;
constexpr unsigned most_probes = 16;

constinit Trampoline first_table[TRAMPOLINE_COUNT]{};
/// Where each further table's code starts. Its entries follow on the next page.
std::atomic<Address> further_tables[most_tables];

constexpr Word count_in(unsigned table) { return Word{TRAMPOLINE_COUNT} << table; }
constexpr Word code_size_of(unsigned table) {
  return page_ceiling(count_in(table) * TRAMPOLINE_SIZE + 32);
}

Address code_of(unsigned table) {
  return table == 0 ? address_of(trampolines) : further_tables[table].load();
}

Trampoline* entries_of(unsigned table) {
  return table == 0 ? first_table : pointer<Trampoline>(code_of(table) + code_size_of(table));
}

bool add_table(unsigned table) {
  const Word size = code_size_of(table) + count_in(table) * sizeof(Trampoline);
  const Address start = try_reserve(size, PROT_READ | PROT_WRITE);
  if (start == 0) return false;
  const Address common_jump = start + count_in(table) * TRAMPOLINE_SIZE;
  Assembler code{start};
  while (code.here() != common_jump) {
    code.bytes(0xe8);  // call
    code.dword(common_jump - code.here() - 4);
  }
  code.jump_anywhere(address_of(signal_entry));
  Address none = 0;
  if (failed(sys(SYS_mprotect, start, code_size_of(table), PROT_READ | PROT_EXEC)) ||
      !further_tables[table].compare_exchange_strong(none, start)) {
    sys(SYS_munmap, start, size);
  }
  return code_of(table) != 0;
}

bool find_or_take(Trampoline& entry, const Handler& handler, Trampoline::State state) {
  auto found = Trampoline::free;
  if (!entry.state.compare_exchange_strong(found, Trampoline::being_written))
    return found == Trampoline::shared && state == found && entry.handler == handler;
  entry.handler = handler;
  entry.state = state;
  return true;
}

}  // namespace

Address trampoline_for(const Handler& handler, Trampoline::State state) {
  static std::atomic<Word> trials;
  const Word key = state == Trampoline::shared ? handler.function + handler.flags : ++trials;
  const Word hash = key * 0x9e3779b97f4a7c15 >> 32;
  for (unsigned table = 0; table < most_tables; ++table) {
    if (code_of(table) == 0 && !add_table(table)) break;
    for (Word probe = 0; probe < most_probes; ++probe) {
      const Word index = (hash + probe) % count_in(table);
      if (find_or_take(entries_of(table)[index], handler, state))
        return code_of(table) + index * TRAMPOLINE_SIZE;
    }
  }
  return 0;
}

Trampoline* trampoline_at(Address address) {
  for (unsigned table = 0; table < most_tables && code_of(table) != 0; ++table) {
    const Word offset = address - code_of(table);
    if (offset < count_in(table) * TRAMPOLINE_SIZE)
      return entries_of(table) + offset / TRAMPOLINE_SIZE;
  }
  return nullptr;
}

Address unwrapped(Address pc) {
  const Trampoline* trampoline = trampoline_at(pc);
  return trampoline != nullptr ? trampoline->handler.function : pc;
}

}  // namespace perftally::translator
