#include "profile/symbols/elf/code_references.hpp"

#include <cstring>

namespace perftally::profile {
namespace {

using ReferenceMap = std::unordered_map<std::uint64_t, References>;
using Targets = std::unordered_set<std::uint64_t>;

/// Looks at each four bytes that follow a byte after which an address can stand.
void search_code(std::string_view code, std::uint64_t start, const Targets& targets,
                 ReferenceMap& found) {
  for (std::size_t at = 0; at + 5 <= code.size(); ++at) {
    const auto byte = static_cast<unsigned char>(code[at]);
    const bool is_call = byte == 0xe8 || byte == 0xe9;
    const bool is_relative = is_call || (byte & 0xc7) == 0x05;  // Or a ModRM byte that means rip.
    const bool is_immediate = (byte & 0xf8) == 0xb8;            // mov reg, imm32
    if (!is_relative && !is_immediate) continue;
    std::int32_t value = 0;
    std::memcpy(&value, &code[at + 1], sizeof value);
    const std::uint64_t target =
        (is_relative ? start + at + 5 : 0) + static_cast<std::uint64_t>(value);
    if (!targets.contains(target)) continue;
    if (is_call) {
      found[target].calls.push_back(start + at);
    } else {
      found[target].has_others = true;
    }
  }
}

/// Relocations and dynamic symbols hold whole addresses too.
void search_data(std::string_view data, const Targets& targets, ReferenceMap& found) {
  for (std::uint64_t word = 0; data.size() >= sizeof word; data.remove_prefix(sizeof word)) {
    std::memcpy(&word, data.data(), sizeof word);
    if (targets.contains(word)) found[word].has_others = true;
  }
}

}  // namespace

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

}  // namespace perftally::profile
