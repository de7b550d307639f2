#include "profile/symbols/elf/x86_scan.hpp"

#include <cstring>

namespace perftally::profile::x86 {
namespace {

constexpr unsigned call_rel32 = 0xe8;
constexpr unsigned jmp_rel32 = 0xe9;
constexpr unsigned jmp_rel8 = 0xeb;
constexpr std::size_t rel32_branch_size = 5;

// Opcode FF is an indirect call or jump when the reg field of its ModRM byte is one of these.
constexpr unsigned indirect_call = 2;
constexpr unsigned indirect_jump = 4;

unsigned byte_at(std::string_view code, std::size_t at) {
  return at < code.size() ? static_cast<unsigned char>(code[at]) : 0;
}

/// The branch whose displacement starts at `at`.
template <class Displacement>
DirectBranch branch_with(std::string_view code, std::size_t at) {
  Displacement displacement = 0;
  std::memcpy(&displacement, code.data() + at, sizeof displacement);
  const auto end = static_cast<std::int64_t>(at + sizeof displacement);
  return {end, end + displacement};
}

/// The length of the indirect branch of this kind that starts at `at`, or 0 if none does.
std::size_t indirect_length(std::string_view code, std::size_t at, unsigned kind) {
  const unsigned modrm = byte_at(code, at + 1);
  if (byte_at(code, at) != 0xff || (modrm >> 3 & 7) != kind) return 0;
  const unsigned mod = modrm >> 6;
  if (mod == 3) return 2;
  const bool has_sib = (modrm & 7) == 4;
  const unsigned base = (has_sib ? byte_at(code, at + 2) : modrm) & 7;
  const bool has_disp32 = mod == 2 || (mod == 0 && base == 5);
  return (has_sib ? 3 : 2) + (has_disp32 ? 4 : mod);
}

using ReferenceMap = std::unordered_map<std::uint64_t, References>;
using Targets = std::unordered_set<std::uint64_t>;

/// Tests the four bytes after each opcode or ModRM byte that can be followed by an address.
void search_code(std::string_view code, std::uint64_t start, const Targets& targets,
                 ReferenceMap& found) {
  for (std::size_t at = 0; at + 5 <= code.size(); ++at) {
    const unsigned byte = byte_at(code, at);
    const bool is_call = byte == call_rel32 || byte == jmp_rel32;
    const bool is_relative = is_call || (byte & 0xc7) == 0x05;  // Or a rip-relative ModRM byte.
    const bool is_immediate = (byte & 0xf8) == 0xb8;            // mov reg, imm32
    if (!is_relative && !is_immediate) continue;
    const DirectBranch operand = branch_with<std::int32_t>(code, at + 1);
    const std::uint64_t target = (is_relative ? start : -static_cast<std::uint64_t>(operand.end)) +
                                 static_cast<std::uint64_t>(operand.target);
    if (!targets.contains(target)) continue;
    if (is_call) {
      found[target].calls.push_back(start + at);
    } else {
      found[target].has_others = true;
    }
  }
}

/// Finds whole addresses in data. This also covers relocations and dynamic symbols.
void search_data(std::string_view data, const Targets& targets, ReferenceMap& found) {
  for (std::uint64_t word = 0; data.size() >= sizeof word; data.remove_prefix(sizeof word)) {
    std::memcpy(&word, data.data(), sizeof word);
    if (targets.contains(word)) found[word].has_others = true;
  }
}

}  // namespace

std::vector<DirectBranch> direct_calls(std::string_view code) {
  std::vector<DirectBranch> calls;
  for (std::size_t at = 0; at + rel32_branch_size <= code.size(); ++at) {
    if (byte_at(code, at) == call_rel32) calls.push_back(branch_with<std::int32_t>(code, at + 1));
  }
  return calls;
}

std::vector<DirectBranch> direct_jumps(std::string_view code) {
  std::vector<DirectBranch> jumps;
  for (std::size_t at = 0; at + 2 <= code.size(); ++at) {
    const unsigned opcode = byte_at(code, at);
    const bool jcc_rel32 = at > 0 && byte_at(code, at - 1) == 0x0f && opcode >> 4 == 8;
    if (opcode == jmp_rel8 || opcode >> 4 == 7) {
      jumps.push_back(branch_with<std::int8_t>(code, at + 1));
    } else if ((opcode == jmp_rel32 || jcc_rel32) && at + rel32_branch_size <= code.size()) {
      jumps.push_back(branch_with<std::int32_t>(code, at + 1));
    }
  }
  return jumps;
}

bool has_indirect_jump(std::string_view code) {
  for (std::size_t at = 0; at < code.size(); ++at) {
    if (indirect_length(code, at, indirect_jump) != 0) return true;
  }
  return false;
}

std::optional<std::int64_t> final_direct_call(std::string_view code) {
  if (code.size() < rel32_branch_size) return {};
  const std::size_t at = code.size() - rel32_branch_size;
  if (byte_at(code, at) != call_rel32) return {};
  const DirectBranch call = branch_with<std::int32_t>(code, at + 1);
  return call.target - call.end;
}

bool ends_with_indirect_call(std::string_view code) {
  for (std::size_t at = 0; at < code.size(); ++at) {
    if (at + indirect_length(code, at, indirect_call) == code.size()) return true;
  }
  return false;
}

ReferenceMap references_to(const ElfFile& file, const Targets& targets) {
  ReferenceMap found;
  for (const ElfFile::Section& section : file.sections()) {
    const GElf_Shdr& header = section.header;
    if (targets.empty() || (header.sh_flags & SHF_ALLOC) == 0) continue;
    const std::string_view bytes = file.bytes_at(header.sh_addr).substr(0, header.sh_size);
    if ((header.sh_flags & SHF_EXECINSTR) != 0) {
      search_code(bytes, header.sh_addr, targets, found);
    } else {
      search_data(bytes, targets, found);
    }
  }
  return found;
}

}  // namespace perftally::profile::x86
