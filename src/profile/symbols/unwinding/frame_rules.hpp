// Unwinds one stack frame. libdw parses the call frame information (CFI); this file caches the
// resulting rules, and applies them to a sample's registers and copy of the stack.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <vector>

struct Dwarf;
struct Dwarf_CFI_s;

namespace perftally::profile {

class ElfFile;

/// The registers of one frame, indexed by their DWARF numbers.
struct FrameState {
  static constexpr unsigned size = 32;

  std::uint64_t pc = 0;
  std::uint32_t known = 0;  ///< Bit n is set if values[n] is valid.
  std::array<std::uint64_t, size> values{};

  [[nodiscard]] std::optional<std::uint64_t> at(std::uint64_t number) const {
    if (number >= size || (known >> number & 1) == 0) return {};
    return values[number];
  }
  void set(unsigned number, std::optional<std::uint64_t> value) {
    values[number] = value.value_or(0);
    known = value ? known | 1U << number : known & ~(1U << number);
  }
};

/// A sample's copy of the top of its stack.
struct StackCopy {
  std::uint64_t start = 0;
  std::span<const std::byte> bytes;
  mutable bool was_too_short = false;  ///< Set when a word beyond the end is asked for.

  [[nodiscard]] std::optional<std::uint64_t> word_at(std::uint64_t address) const;
};

struct Architecture {
  unsigned stack_pointer = 0;
  unsigned frame_pointer = 0;
  std::optional<unsigned> link_register;
  std::uint64_t address_mask = ~0ULL;  ///< Removes the pointer authentication bits on arm64.
  unsigned perf_pc_register = 0;       ///< The program counter's register number in perf samples.
  std::span<const std::uint8_t> kernel_numbers;  ///< Maps DWARF register numbers to perf's.

  /// Null if we cannot unwind that architecture. `arch` is from uname; empty means this machine.
  static const Architecture* named(std::string_view arch);
};

struct FrameRule {
  struct Operation {
    std::uint8_t code = 0;
    std::uint64_t first = 0;
    std::uint64_t second = 0;

    std::strong_ordering operator<=>(const Operation&) const = default;
  };
  /// A DWARF expression that yields a value. Most add a constant to a register or to the
  /// canonical frame address (CFA).
  using Expression = std::vector<Operation>;
  struct Saved {
    unsigned number = 0;
    Expression value;

    std::strong_ordering operator<=>(const Saved&) const = default;
  };

  bool by_frame_pointer = false;  ///< For code without CFI. The other fields are then unused.
  bool signal_frame = false;      ///< The caller's pc is where a signal hit, not a return address.
  bool outermost = false;
  unsigned return_register = 0;
  Expression cfa;
  std::vector<Saved> saved;

  std::strong_ordering operator<=>(const FrameRule&) const = default;
  /// Whether the return address is still in a register, as in a leaf function on arm64.
  [[nodiscard]] bool returns_by_register() const;
  /// Changes `state` to the caller's. False if there is no caller, or the copy is too short.
  bool step(const Architecture& architecture, const StackCopy& stack, FrameState& state) const;
};

const FrameRule& frame_pointer_rule();

/// The rules of one ELF file. Lookups take link-time addresses, and return null if no rule applies.
class FrameRules {
 public:
  explicit FrameRules(const ElfFile& file);
  FrameRules(const FrameRules&) = delete;
  FrameRules& operator=(const FrameRules&) = delete;
  ~FrameRules();

  const FrameRule* from_eh_frame(std::uint64_t address) { return find(eh_frame_, address); }
  const FrameRule* from_debug_frame(Dwarf* dwarf, std::uint64_t address);

 private:
  const FrameRule* find(Dwarf_CFI_s* table, std::uint64_t address);

  Dwarf_CFI_s* eh_frame_;
  std::set<FrameRule> rules_;  ///< Deduplicated: a million addresses share a few thousand rules.
};

}  // namespace perftally::profile
