#include "profile/symbols/unwinding/frame_rules.hpp"

#include <dwarf.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "profile/symbols/elf/elf_file.hpp"

namespace perftally::profile {
namespace {

// The kernel's numbers in DWARF's order: ax, dx, cx, bx, si, di, bp, sp, r8 to r15, and ip.
constexpr std::uint8_t x86_numbers[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8};
constexpr std::uint8_t arm64_numbers[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                          11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                          22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
constexpr Architecture x86_64{
    .stack_pointer = 7, .frame_pointer = 6, .perf_pc_register = 8, .kernel_numbers = x86_numbers};
constexpr Architecture arm64{.stack_pointer = 31,
                             .frame_pointer = 29,
                             .link_register = 30,
                             .address_mask = (1ULL << 48) - 1,
                             .perf_pc_register = 32,
                             .kernel_numbers = arm64_numbers};

std::optional<std::uint64_t> combine(std::uint8_t code, std::uint64_t a, std::uint64_t b) {
  const auto order = static_cast<std::int64_t>(a) <=> static_cast<std::int64_t>(b);
  // clang-format off
  switch (code) {
    case DW_OP_plus: return a + b;
    case DW_OP_minus: return a - b;
    case DW_OP_mul: return a * b;
    case DW_OP_and: return a & b;
    case DW_OP_or: return a | b;
    case DW_OP_shl: return b < 64 ? a << b : 0;
    case DW_OP_shr: return b < 64 ? a >> b : 0;
    case DW_OP_eq: return a == b;
    case DW_OP_ne: return a != b;
    case DW_OP_ge: return std::is_gteq(order);
    case DW_OP_gt: return std::is_gt(order);
    case DW_OP_le: return std::is_lteq(order);
    case DW_OP_lt: return std::is_lt(order);
    default: return {};
  }
  // clang-format on
}

/// Evaluates the DWARF operations that the CFI of stubs, signal frames and realigned stacks uses.
/// libdw has such an evaluator too, but only inside libdwfl.
class CfiEvaluator {
 public:
  CfiEvaluator(const FrameState& state, const StackCopy& stack) : state_(state), stack_(stack) {}

  std::optional<std::uint64_t> run(const FrameRule::Expression& expression,
                                   std::optional<std::uint64_t> cfa) {
    depth_ = 0;
    for (const FrameRule::Operation& operation : expression) {
      if (operation.code == DW_OP_drop && pop()) continue;
      const auto value = operation.code == DW_OP_call_frame_cfa ? cfa : result_of(operation);
      if (!value || depth_ == values_.size()) return {};
      values_[depth_++] = *value;
    }
    return pop();
  }

 private:
  std::optional<std::uint64_t> pop() {
    if (depth_ == 0) return {};
    return values_[--depth_];
  }

  static std::optional<std::uint64_t> plus(std::optional<std::uint64_t> value, std::uint64_t more) {
    if (!value) return {};
    return *value + more;
  }

  std::optional<std::uint64_t> result_of(const FrameRule::Operation& operation) {
    const auto [code, first, second] = operation;
    if (code == DW_OP_plus_uconst) return plus(pop(), first);
    if (code == DW_OP_bregx) return plus(state_.at(first), second);
    if (code >= DW_OP_breg0 && code <= DW_OP_breg31)
      return plus(state_.at(code - unsigned{DW_OP_breg0}), first);
    if (code >= DW_OP_lit0 && code <= DW_OP_lit31) return code - unsigned{DW_OP_lit0};
    if (code >= DW_OP_const1u && code <= DW_OP_consts) return first;
    const auto top = pop();
    if (!top) return {};
    if (code == DW_OP_deref) return stack_.word_at(*top);
    const auto below = pop();
    return below ? combine(code, *below, *top) : std::nullopt;
  }

  const FrameState& state_;
  const StackCopy& stack_;
  std::array<std::uint64_t, 8> values_{};
  std::size_t depth_ = 0;
};

FrameRule::Expression expression_of(std::span<const Dwarf_Op> operations) {
  FrameRule::Expression expression;
  expression.reserve(operations.size() + 1);
  for (const Dwarf_Op& operation : operations)
    expression.push_back({operation.atom, operation.number, operation.number2});
  return expression;
}

/// Turns libdw's description of where a register is saved into an expression for its value.
FrameRule::Expression value_at(std::span<const Dwarf_Op> location) {
  const Dwarf_Op& last = location.back();
  if (last.atom == DW_OP_regx) return {{DW_OP_bregx, last.number, 0}};
  if (last.atom == DW_OP_stack_value) return expression_of(location.first(location.size() - 1));
  FrameRule::Expression expression = expression_of(location);
  expression.push_back({DW_OP_deref});
  return expression;
}

std::optional<FrameRule> rule_of(Dwarf_Frame* frame) {
  const Elfutils& lib = elfutils();
  FrameRule rule;
  const int return_register = lib.dwarf_frame_info(frame, nullptr, nullptr, &rule.signal_frame);
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (return_register < 0 || lib.dwarf_frame_cfa(frame, &operations, &count) != 0) return {};
  rule.return_register = static_cast<unsigned>(return_register);
  rule.cfa = expression_of({operations, count});
  for (unsigned number = 0; number < FrameState::size; ++number) {
    std::array<Dwarf_Op, 3> room{};
    if (lib.dwarf_frame_register(frame, static_cast<int>(number), room.data(), &operations,
                                 &count) != 0)
      return {};
    // An undefined register keeps its value, since libdw 0.188 treats rbx as undefined by default.
    if (count > 0) rule.saved.push_back({number, value_at({operations, count})});
    if (count == 0 && operations != nullptr && number == rule.return_register)
      rule.outermost = true;
  }
  return rule;
}

/// Both architectures keep the caller's frame pointer and the return address side by side.
bool step_by_frame_pointer(const Architecture& architecture, const StackCopy& stack,
                           FrameState& state) {
  const auto record = state.at(architecture.frame_pointer);
  if (!record || *record < state.at(architecture.stack_pointer).value_or(0)) return false;
  const auto return_address = stack.word_at(*record + 8);
  if (!return_address) return false;
  state.pc = *return_address & architecture.address_mask;
  state.set(architecture.frame_pointer, stack.word_at(*record));
  state.set(architecture.stack_pointer, *record + 16);
  return true;
}

}  // namespace

std::optional<std::uint64_t> StackCopy::word_at(std::uint64_t address) const {
  std::uint64_t word = 0;
  if (bytes.size() < sizeof word || address - start > bytes.size() - sizeof word) {
    was_too_short = was_too_short || address >= start;
    return {};
  }
  std::memcpy(&word, &bytes[address - start], sizeof word);
  return word;
}

const Architecture* Architecture::named(std::string_view arch) {
#ifdef __aarch64__
  if (arch.empty()) return &arm64;
#else
  if (arch.empty()) return &x86_64;
#endif
  if (arch == "x86_64") return &x86_64;
  return arch == "aarch64" || arch == "arm64" ? &arm64 : nullptr;
}

bool FrameRule::returns_by_register() const {
  return !by_frame_pointer && !outermost &&
         std::ranges::find(saved, return_register, &Saved::number) == saved.end();
}

bool FrameRule::step(const Architecture& architecture, const StackCopy& stack,
                     FrameState& state) const {
  if (by_frame_pointer) return step_by_frame_pointer(architecture, stack, state);
  const FrameState callee = state;
  CfiEvaluator evaluator{callee, stack};
  const auto frame_address = evaluator.run(cfa, {});
  if (outermost || !frame_address) return false;
  state.set(architecture.stack_pointer, frame_address);
  for (const auto& [number, expression] : saved) {
    const auto value = evaluator.run(expression, frame_address);
    // After an epilogue pops a register, the CFI still places it below the stack pointer, outside
    // the stack copy. The register itself then has the right value.
    if (value || number == return_register) state.set(number, value);
  }
  const auto return_address = state.at(return_register);
  if (!return_address) return false;
  state.pc = *return_address & architecture.address_mask;
  // The step must make progress, or a bad rule would repeat one frame for ever.
  return signal_frame || frame_address > callee.at(architecture.stack_pointer) ||
         (frame_address == callee.at(architecture.stack_pointer) && state.pc != callee.pc);
}

const FrameRule& frame_pointer_rule() {
  static const FrameRule rule{.by_frame_pointer = true};
  return rule;
}

FrameRules::FrameRules(const ElfFile& file)
    : eh_frame_(elfutils().dwarf_getcfi_elf(file.handle())) {}

FrameRules::~FrameRules() { elfutils().dwarf_cfi_end(eh_frame_); }

const FrameRule* FrameRules::from_debug_frame(Dwarf* dwarf, std::uint64_t address) {
  return find(elfutils().dwarf_getcfi(dwarf), address);
}

const FrameRule* FrameRules::find(Dwarf_CFI* table, std::uint64_t address) {
  Dwarf_Frame* frame = nullptr;
  if (elfutils().dwarf_cfi_addrframe(table, address, &frame) != 0) return nullptr;
  auto rule = rule_of(frame);
  std::free(frame);
  return rule ? &*rules_.insert(std::move(*rule)).first : nullptr;
}

}  // namespace perftally::profile
