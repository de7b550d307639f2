// Patches glibc, so that the translator sees the sigaction calls of threads that run natively. All
// of glibc's ways to change an action end in one `mov $13, %eax; syscall`. That `mov` is replaced
// by a jump to a stub, which calls change_signal_action().

#include <sys/mman.h>

#include "translator/core/hooks.hpp"
#include "translator/linux/signals/signal_actions.hpp"
#include "translator/support/memory.hpp"
#include "translator/x86_64/assembler.hpp"
#include "translator/x86_64/switch.hpp"

namespace perftally::translator {
namespace {

constexpr Address mov_length = 5;

Address hooked_site;
std::atomic<Address> hook_stub;

/// The address of the `mov` near libc's `sigaction`, or 0 if there is none.
Address find_site(Address sigaction) {
  constexpr std::uint8_t pattern[] = {0xb8, SYS_rt_sigaction, 0, 0, 0, 0x0f, 0x05};
  constexpr Address reach = 1024;
  if (sigaction < reach || !readable(sigaction - reach, 2 * reach + sizeof pattern)) return 0;
  for (Address site = sigaction - reach; site < sigaction + reach; ++site) {
    unsigned same = 0;
    while (same < sizeof pattern && *pointer<std::uint8_t>(site + same) == pattern[same]) ++same;
    if (same == sizeof pattern) return site;
  }
  return 0;
}

/// Calls native_sigaction_entry in place of the two instructions. 0 if no page is within reach.
Address write_stub(Address site) {
  constexpr Address distance = 1 << 30;
  const Address hint = page_floor(site > distance ? site - distance : site + distance);
  const Address stub = try_reserve(page_size, PROT_READ | PROT_WRITE | PROT_EXEC, hint);
  if (stub == 0) return 0;
  if (!fits_32_bits(stub - site - page_size) || !fits_32_bits(stub - site + page_size)) {
    sys(SYS_munmap, stub, page_size);
    return 0;
  }
  Assembler code{stub};
  code.offset(rsp, rsp, -red_zone);
  code.move(rax, address_of(native_sigaction_entry));
  code.bytes(0xff, 0xd0);  // call rax
  code.offset(rsp, rsp, red_zone);
  code.jump_near(site + mov_length + syscall_length);
  sys(SYS_mprotect, stub, page_size, PROT_READ | PROT_EXEC);
  return stub;
}

}  // namespace

void hook_sigaction(const Locked& /*lock*/, Address sigaction) {
  const Address site = find_site(sigaction);
  // Other threads may be running the `mov`, so it must change by one store within one cache line.
  constexpr Address line = 64;
  if (site == 0 || site % line + mov_length > line) return;
  const Address stub = write_stub(site);
  const Address page = page_floor(site);
  if (stub == 0 || failed(sys(SYS_mprotect, page, page_size, PROT_READ | PROT_WRITE | PROT_EXEC)))
    return;
  hooked_site = site;
  hook_stub = stub;
  const Address past_line = site % line + sizeof(Word) > line ? (site + sizeof(Word)) % line : 0;
  Word word = 0;
  __builtin_memcpy(&word, pointer<void>(site - past_line), sizeof word);
  Assembler jump{address_of(&word) + past_line};
  jump.bytes(0xe9);
  jump.dword(stub - site - mov_length);
  asm volatile("movq %1, (%0)" : : "r"(site - past_line), "r"(word) : "memory");
  sys(SYS_mprotect, page, page_size, PROT_READ | PROT_EXEC);
}

bool step_over_sigaction_hook(Thread& thread) {
  if (hook_stub == 0 || thread.context.pc != hook_stub) return false;
  hooks::uncount_patched_jump(thread);
  thread.context.registers[rax] = SYS_rt_sigaction;
  thread.context.pc = hooked_site + mov_length;
  return true;
}

}  // namespace perftally::translator
