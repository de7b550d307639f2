#include "os/cpuid.hpp"

#include <fmt/core.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <array>
#include <optional>

#include "base/text.hpp"
#include "os/files/file_tree.hpp"

namespace perftally::os {
namespace {

constexpr std::uint64_t highest_cpu_number = 65535;

std::vector<std::string_view> words_of(std::string_view line) {
  constexpr std::string_view separators = " \t\r:=";
  std::vector<std::string_view> words;
  for (std::size_t start = line.find_first_not_of(separators); start != std::string_view::npos;) {
    const std::size_t end = line.find_first_of(separators, start);
    words.push_back(line.substr(start, end - start));
    start = line.find_first_not_of(separators, end);
  }
  return words;
}

/// Parses "CPU 3:", or the bare "CPU:" that `cpuid -r -1` prints.
std::optional<int> parse_heading(const std::vector<std::string_view>& words) {
  if (words.size() > 2 || !equal_ignoring_case(words[0], "cpu")) return std::nullopt;
  if (words.size() == 1) return 0;
  const auto number = parse_unsigned(words[1], 10);
  if (!number || *number > highest_cpu_number) return std::nullopt;
  return static_cast<int>(*number);
}

/// Parses "0x0000000a 0x00: eax=0x07300403 ebx=0x00000000 ecx=0x00000000 edx=0x00000603".
bool add_leaf(const std::vector<std::string_view>& words, DumpedCpu& cpu) {
  constexpr std::array<std::string_view, 4> registers = {"eax", "ebx", "ecx", "edx"};
  if (words.size() != 2 + 2 * registers.size()) return false;
  for (std::size_t i = 0; i < registers.size(); ++i) {
    if (!equal_ignoring_case(words[2 + 2 * i], registers[i])) return false;
  }
  std::vector<std::uint32_t> numbers;
  for (const unsigned position : {0U, 1U, 3U, 5U, 7U, 9U}) {
    const auto number = parse_unsigned(words[position], 16);
    if (!number || *number > UINT32_MAX) return false;
    numbers.push_back(static_cast<std::uint32_t>(*number));
  }
  cpu.leaves[{numbers[0], numbers[1]}] = {numbers[2], numbers[3], numbers[4], numbers[5]};
  return true;
}

Error bad_dump(std::string cause) {
  return {.code = Errc::invalid_argument,
          .cause = std::move(cause),
          .fix = "give the whole output of `cpuid -r`, saved as UTF-8"};
}

Result<void> check_complete(const std::vector<DumpedCpu>& cpus, std::string_view origin) {
  if (cpus.empty()) return bad_dump(fmt::format("{} holds no CPUID leaves", origin));
  for (const DumpedCpu& cpu : cpus) {
    if (!cpu.leaves.contains({0, 0}) || !cpu.leaves.contains({1, 0})) {
      return bad_dump(fmt::format("{}: CPU {} lacks leaf 0 or leaf 1", origin, cpu.number));
    }
  }
  return {};
}

}  // namespace

CpuidLeaf cpuid([[maybe_unused]] std::uint32_t leaf, [[maybe_unused]] std::uint32_t subleaf) {
  CpuidLeaf answer;
#if defined(__x86_64__)
  __cpuid_count(leaf, subleaf, answer.eax, answer.ebx, answer.ecx, answer.edx);
#endif
  return answer;
}

CpuidLeaf DumpedCpu::cpuid(std::uint32_t leaf, std::uint32_t subleaf) const {
  const auto found = leaves.find({leaf, subleaf});
  return found == leaves.end() ? CpuidLeaf{} : found->second;
}

Result<std::vector<DumpedCpu>> parse_cpuid_dump(std::string_view text, std::string_view origin) {
  std::vector<DumpedCpu> cpus;
  std::size_t line_number = 0;
  for (const std::string_view line : split(without_byte_order_mark(text), '\n')) {
    ++line_number;
    const auto words = words_of(line);
    if (words.empty() || words[0].starts_with('#')) continue;
    if (const auto number = parse_heading(words)) {
      if (!cpus.empty() && *number <= cpus.back().number) {
        return bad_dump(fmt::format("{}, line {}: CPU {} comes after CPU {}", origin, line_number,
                                    *number, cpus.back().number));
      }
      cpus.push_back({.number = *number});
      continue;
    }
    if (cpus.empty()) cpus.emplace_back();
    if (!add_leaf(words, cpus.back())) {
      return bad_dump(fmt::format("{}, line {}: '{}' is not a CPUID leaf", origin, line_number,
                                  printable(trim(line).substr(0, 90))));
    }
  }
  PERFTALLY_TRY(check_complete(cpus, origin));
  return cpus;
}

Result<std::vector<DumpedCpu>> read_cpuid_dump(const std::string& path) {
  constexpr std::size_t largest_dump = std::size_t{64} << 20;  // About 8,000 CPUs.
  const auto text = read_text(path, largest_dump);
  PERFTALLY_TRY(text);
  return parse_cpuid_dump(*text, path);
}

}  // namespace perftally::os
