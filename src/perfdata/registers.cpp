#include "perfdata/registers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/text.hpp"

namespace perftally::perfdata {
namespace {

/// The register numbers of one architecture, from its asm/perf_regs.h.
struct Numbering {
  std::string_view prefixes;  ///< How the architecture's names from uname begin.
  std::string_view names;     ///< In the order of their numbers.
  std::string_view aliases;   ///< Each as alias=name.
  unsigned ip = 0;
  std::uint64_t general = 0;
};

constexpr std::uint64_t first(unsigned count) { return (std::uint64_t{1} << count) - 1; }

constexpr std::uint64_t x86_data_segments = 0xf000;  // The 64-bit kernel refuses to sample them.

constexpr std::array numberings{
    Numbering{
        .prefixes = "x86_64 amd64",
        .names = "ax bx cx dx si di bp sp ip flags cs ss ds es fs gs r8 r9 r10 r11 r12 r13 r14 r15",
        .aliases = "rax=ax rbx=bx rcx=cx rdx=dx rsi=si rdi=di rbp=bp rsp=sp rip=ip rflags=flags "
                   "eax=ax ebx=bx ecx=cx edx=dx esi=si edi=di ebp=bp esp=sp eip=ip eflags=flags "
                   "pc=ip fp=bp",
        .ip = 8,
        .general = first(24) & ~x86_data_segments},
    Numbering{.prefixes = "i386 i486 i586 i686 x86",
              .names = "ax bx cx dx si di bp sp ip flags cs ss ds es fs gs",
              .aliases = "eax=ax ebx=bx ecx=cx edx=dx esi=si edi=di ebp=bp esp=sp eip=ip "
                         "eflags=flags pc=ip fp=bp",
              .ip = 8,
              .general = first(16)},
    Numbering{.prefixes = "aarch64 arm64",
              .names = "x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 x18 x19 x20 "
                       "x21 x22 x23 x24 x25 x26 x27 x28 x29 lr sp pc",
              .aliases = "fp=x29 x30=lr ip=pc",
              .ip = 32,
              .general = first(33)},
    Numbering{.prefixes = "arm",
              .names = "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 fp ip sp lr pc",
              .aliases = "r11=fp r12=ip r13=sp r14=lr r15=pc",
              .ip = 15,
              .general = first(16)},
    Numbering{.prefixes = "ppc powerpc",
              .names = "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 r13 r14 r15 r16 r17 r18 r19 r20 "
                       "r21 r22 r23 r24 r25 r26 r27 r28 r29 r30 r31 nip msr orig_r3 ctr link xer "
                       "ccr softe trap dar dsisr sier mmcra",
              .aliases = "sp=r1 pc=nip ip=nip lr=link",
              .ip = 32,
              .general = first(39)},
    Numbering{.prefixes = "riscv",
              .names = "pc ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 "
                       "s9 s10 s11 t3 t4 t5 t6",
              .aliases = "ip=pc fp=s0",
              .ip = 0,
              .general = first(32)},
    Numbering{.prefixes = "s390",
              .names = "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 r13 r14 r15 fp0 fp1 fp2 fp3 fp4 "
                       "fp5 fp6 fp7 fp8 fp9 fp10 fp11 fp12 fp13 fp14 fp15 mask pc",
              .aliases = "ip=pc sp=r15",
              .ip = 33,
              .general = first(34)},
    Numbering{.prefixes = "mips loongarch", .names = "pc", .aliases = "ip=pc"},
};

constexpr Numbering unknown_numbering{.ip = 64};

#ifdef __aarch64__
constexpr std::string_view this_arch = "aarch64";
#else
constexpr std::string_view this_arch = "x86_64";
#endif

const Numbering& numbering_of(std::string_view arch) {
  if (arch.empty()) arch = this_arch;
  // This runs for every sample, so it must not allocate.
  for (const Numbering& numbering : numberings) {
    for (std::string_view rest = numbering.prefixes; !rest.empty();) {
      const std::string_view prefix = rest.substr(0, rest.find(' '));
      if (arch.starts_with(prefix)) return numbering;
      rest.remove_prefix(std::min(rest.size(), prefix.size() + 1));
    }
  }
  return unknown_numbering;
}

std::vector<std::string_view> words_of(std::string_view text) {
  return text.empty() ? std::vector<std::string_view>{} : split(text, ' ');
}

}  // namespace

std::string register_name(std::string_view arch, unsigned number) {
  const auto names = words_of(numbering_of(arch).names);
  return number < names.size() ? std::string{names[number]} : fmt::format("reg{}", number);
}

Result<unsigned> register_number(std::string_view arch, std::string_view name) {
  const Numbering& numbering = numbering_of(arch);
  std::string wanted = lowercase(name.starts_with('%') ? name.substr(1) : name);
  for (const std::string_view alias : words_of(numbering.aliases)) {
    if (alias.starts_with(wanted + '=')) wanted = alias.substr(wanted.size() + 1);
  }
  const auto names = words_of(numbering.names);
  if (const auto found = std::ranges::find(names, wanted); found != names.end()) {
    return static_cast<unsigned>(found - names.begin());
  }
  if (wanted.starts_with("reg")) {
    const auto number = parse_unsigned(std::string_view{wanted}.substr(3), 10);
    if (number && *number < 64) return static_cast<unsigned>(*number);
  }
  return Error{Errc::invalid_argument,
               fmt::format("{} has no register named '{}'",
                           printable(arch.empty() ? this_arch : arch), printable(name)),
               names.empty() ? "give its number, as in reg3"
                             : fmt::format("choose from {}", numbering.names)};
}

unsigned ip_register(std::string_view arch) { return numbering_of(arch).ip; }

std::uint64_t general_registers(std::string_view arch) { return numbering_of(arch).general; }

}  // namespace perftally::perfdata
