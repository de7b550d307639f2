// Patches glibc and its dynamic loader. They make each of the hooked calls with `mov $NUMBER, %eax;
// syscall`, except that syscall(3) and one openat have another five-byte `mov` there. Each such
// `mov` is replaced by a jump to a stub, which calls make_native_call().

#include <sys/mman.h>

#include <algorithm>

#include "translator/core/hooks.hpp"
#include "translator/core/library/loaded_code.hpp"
#include "translator/linux/native_calls.hpp"
#include "translator/support/mappings.hpp"
#include "translator/x86_64/assembler.hpp"
#include "translator/x86_64/linux/syscall_bytes.hpp"
#include "translator/x86_64/switch.hpp"

namespace perftally::translator {
namespace {

constexpr Address mov_length = 5;
constexpr Address stub_size = 256;
constexpr int any_call = -1;
constexpr Address reach_of_sigaction = 1024;
constexpr Word loads_last_argument = 0x08'24'4c'8b'4c;  // mov r9, [rsp + 8]
constexpr Word loads_directory = 0xff'ff'ff'9c'bf;      // mov edi, AT_FDCWD

/// Ends each stub. Other versions of the library read it.
struct Signature {
  static constexpr Word ours = 0x6b6f'6f68'796c'7470;
  static Signature* of(Address stub) { return pointer<Signature>(stub + stub_size) - 1; }

  Word magic;
  Address attach;
};

struct Site {
  Address mov;
  int number;  ///< `any_call` if the `mov` does not load the number.
  Word bytes;
};

constexpr Address stubs_size = 3 * page_size;

Site sites[stubs_size / stub_size];
std::size_t site_count;
std::atomic<Address> stubs;

/// The mapping that holds `code`. Empty if it starts its file, since it then has data as well.
Range text_around(Address code) {
  Range text{};
  for_each_mapping([&](const Mapping& mapping) {
    if (mapping.range.contains(code) && mapping.is_executable && !mapping.is_writable &&
        mapping.offset != 0)
      text = mapping.range;
    return mapping.range.end <= code;
  });
  return text;
}

void consider_site(Address mov) {
  constexpr Word loads_eax = 0xb8;
  constexpr std::uint8_t selects_r8 = 0x41;
  Word bytes = 0;
  __builtin_memcpy(&bytes, pointer<void>(mov), mov_length);
  const int number = static_cast<int>(bytes >> 8);
  const bool is_hooked = (bytes & 0xff) == loads_eax &&
                         *pointer<std::uint8_t>(mov - 1) != selects_r8 &&
                         std::ranges::count(hooked_calls, number) != 0;
  if ((is_hooked || bytes == loads_last_argument || bytes == loads_directory) &&
      site_count < std::size(sites))
    sites[site_count++] = {mov, is_hooked ? number : any_call, bytes};
}

void find_sites(Range text) {
  for_each_syscall_bytes({text.start + mov_length + 1, text.end},
                         [](Address at) { consider_site(at - mov_length); });
}

/// Whether the text has a site for each of `numbers`.
template <class... Numbers>
bool has_sites(Range text, Numbers... numbers) {
  const auto has_site = [text](int number) {
    return std::any_of(sites, sites + site_count, [=](const Site& site) {
      return text.contains(site.mov) && site.number == number;
    });
  };
  return (has_site(numbers) && ...);
}

/// At a site for any call, those that are not hooked go straight back to libc.
void write_stub(Assembler code, const Site& site) {
  *Signature::of(code.here()) = {Signature::ours, address_of(attach_entry)};
  for (Address at = site.mov; at != site.mov + mov_length; ++at)
    code.bytes(*pointer<std::uint8_t>(at));
  if (site.number == any_call) {
    Address matches[std::size(hooked_calls)];
    for (std::size_t index = 0; index < std::size(hooked_calls); ++index) {
      code.bytes(0x3d);  // cmp eax, NUMBER
      code.dword(static_cast<Word>(hooked_calls[index]));
      matches[index] = code.skip(0x74);  // je
    }
    code.jump_near(site.mov + mov_length);
    for (const Address match : matches) code.land(match);
  }
  code.offset(rsp, rsp, -red_zone);
  code.move(r11, address_of(native_call_entry));
  code.bytes(0x41, 0xff, 0xd3);  // call r11
  code.offset(rsp, rsp, red_zone);
  const Address is_made = code.skip(0xe3);  // jrcxz
  code.jump_near(site.mov + mov_length);
  code.land(is_made);
  code.jump_near(site.mov + mov_length + syscall_length);
}

bool is_within_reach(Address page, const Site& site) {
  return fits_32_bits(page - site.mov - page_size) &&
         fits_32_bits(page - site.mov + 2 * stubs_size);
}

/// Returns their address, or 0 if no memory is within reach of all sites.
Address write_stubs(Address near) {
  constexpr Address distance = 1 << 30;
  const Address hint = page_floor(near > distance ? near - distance : near + distance);
  const Address page = try_reserve(stubs_size, PROT_READ | PROT_WRITE | PROT_EXEC, hint);
  const auto reaches = [page](const Site& site) { return is_within_reach(page, site); };
  if (page == 0 || !std::all_of(sites, sites + site_count, reaches)) return 0;
  for (std::size_t index = 0; index < site_count; ++index)
    write_stub(Assembler{page + index * stub_size}, sites[index]);
  sys(SYS_mprotect, page, stubs_size, PROT_READ | PROT_EXEC);
  return page;
}

/// Replaces `size` bytes with one store. They must lie in one cache line.
void store_in_line(Address place, Word bytes, Address size) {
  constexpr Address line = 64;
  const Address start = std::min(place, (place | (line - 1)) + 1 - sizeof(Word));
  Word word = 0;
  __builtin_memcpy(&word, pointer<void>(start), sizeof word);
  __builtin_memcpy(pointer<void>(address_of(&word) + place - start), &bytes, size);
  asm volatile("movq %1, (%0)" : : "r"(start), "r"(word) : "memory");
}

/// Other threads may be running the `mov`, so they must never see half of the jump. If it crosses a
/// cache line, its first two bytes hold them in a loop while the second line changes.
bool patch(const Locked& lock, Address mov, Address stub) {
  constexpr Word jump_to_itself = 0xfeeb;
  const Word jump = 0xe9 | (stub - mov - mov_length) << 8;
  const Address in_line = std::min(mov_length, 64 - mov % 64);
  const Range pages{page_floor(mov), page_ceiling(mov + mov_length)};
  const auto protect = [pages](int protection) {
    return sys(SYS_mprotect, pages.start, pages.end - pages.start, protection) == 0;
  };
  if (in_line == 1 || !protect(PROT_READ | PROT_WRITE | PROT_EXEC)) return false;
  forget_loaded_code(lock, pages);
  if (in_line < mov_length) {
    store_in_line(mov, jump_to_itself, 2);
    store_in_line(mov + in_line, jump >> 8 * in_line, mov_length - in_line);
  }
  store_in_line(mov, jump, in_line);
  protect(PROT_READ | PROT_EXEC);
  return true;
}

}  // namespace

bool hook_native_calls(const Locked& lock) {
  const Range libc = text_around(process.libc_code);
  const Range loader = text_around(process.loader_code);
  find_sites(libc.end != 0 ? libc
                           : Range{process.libc_code - reach_of_sigaction,
                                   process.libc_code + reach_of_sigaction});
  if (loader.start != libc.start) find_sites(loader);
  bool is_complete = has_sites(libc, SYS_rt_sigaction, SYS_mmap, SYS_munmap, SYS_mprotect) &&
                     has_sites(loader, SYS_munmap) && site_count < std::size(sites);
  stubs = write_stubs(process.libc_code);
  if (stubs == 0) return false;
  for (std::size_t index = 0; index < site_count; ++index)
    is_complete = patch(lock, sites[index].mov, stubs + index * stub_size) && is_complete;
  return is_complete;
}

Address attach_of_other_hooks(Address libc_sigaction) {
  const Address start = libc_sigaction - reach_of_sigaction;
  if (stubs != 0 || !readable(start, 2 * reach_of_sigaction + sizeof(Word))) return 0;
  for (Address at = start; at != libc_sigaction + reach_of_sigaction; ++at) {
    const auto* bytes = pointer<std::uint8_t>(at);
    if (bytes[0] != 0xe9 || bytes[mov_length] != 0x0f || bytes[mov_length + 1] != 0x05) continue;
    const Signature* signature = Signature::of(jump_target(at + 1));
    if (readable(address_of(signature), sizeof *signature) && signature->magic == Signature::ours)
      return signature->attach;
  }
  return 0;
}

bool step_over_hook(Thread& thread) {
  Context& context = thread.context;
  if (stubs == 0 || context.pc - stubs >= stubs_size) return false;
  const Address offset = context.pc - stubs;
  // A signal handler that has a region can return to the middle of a stub.
  if (offset % stub_size != 0) return false;
  const Site& site = sites[offset / stub_size];
  hooks::uncount_patched_jump(thread, /*replaces_load=*/site.bytes == loads_last_argument);
  if (site.bytes == loads_directory) {
    context.registers[rdi] = site.bytes >> 8;
  } else if (site.bytes == loads_last_argument) {
    context.registers[r9] = *pointer<Word>(context.stack_pointer() + sizeof(Address));
  } else {
    context.registers[rax] = static_cast<Word>(site.number);
  }
  context.pc = site.mov + mov_length;
  return true;
}

}  // namespace perftally::translator
