#include "translator/linux/classic_bpf.hpp"

namespace perftally::translator {
namespace {

std::uint32_t calculate(unsigned operation, std::uint32_t left, std::uint32_t right) {
  switch (operation) {
    case BPF_ADD:
      return left + right;
    case BPF_SUB:
      return left - right;
    case BPF_MUL:
      return left * right;
    case BPF_DIV:
      return right != 0 ? left / right : 0;
    case BPF_AND:
      return left & right;
    case BPF_OR:
      return left | right;
    case BPF_XOR:
      return left ^ right;
    case BPF_LSH:
      return left << (right & 31);
    case BPF_RSH:
      return left >> (right & 31);
    default:  // BPF_NEG
      return -left;
  }
}

/// How many instructions a jump skips.
std::uint32_t distance(const sock_filter& jump, std::uint32_t left, std::uint32_t right) {
  switch (BPF_OP(jump.code)) {
    case BPF_JEQ:
      return left == right ? jump.jt : jump.jf;
    case BPF_JGT:
      return left > right ? jump.jt : jump.jf;
    case BPF_JGE:
      return left >= right ? jump.jt : jump.jf;
    case BPF_JSET:
      return (left & right) != 0 ? jump.jt : jump.jf;
    default:  // BPF_JA
      return jump.k;
  }
}

std::uint32_t load(const sock_filter& step, const seccomp_data& input, std::uint32_t stored) {
  std::uint32_t value = 0;
  switch (BPF_MODE(step.code)) {
    case BPF_ABS:
      if (step.k <= sizeof input - sizeof value)
        __builtin_memcpy(&value, reinterpret_cast<const char*>(&input) + step.k, sizeof value);
      return value;
    case BPF_MEM:
      return stored;
    case BPF_LEN:
      return sizeof input;
    default:  // BPF_IMM
      return step.k;
  }
}

}  // namespace

std::uint32_t run_filter(std::span<const sock_filter> filter, const seccomp_data& input) {
  std::uint32_t a = 0;
  std::uint32_t x = 0;
  std::uint32_t memory[BPF_MEMWORDS] = {};
  for (std::size_t at = 0; at < filter.size(); ++at) {
    const sock_filter step = filter[at];
    const unsigned kind = BPF_CLASS(step.code);
    const std::uint32_t operand = BPF_SRC(step.code) == BPF_X ? x : step.k;
    std::uint32_t& stored = memory[step.k % BPF_MEMWORDS];
    if (kind == BPF_RET) return BPF_RVAL(step.code) == BPF_A ? a : step.k;
    if (kind == BPF_LD || kind == BPF_LDX) (kind == BPF_LD ? a : x) = load(step, input, stored);
    if (kind == BPF_ST || kind == BPF_STX) stored = kind == BPF_ST ? a : x;
    if (kind == BPF_ALU) a = calculate(BPF_OP(step.code), a, operand);
    if (kind == BPF_JMP) at += distance(step, a, operand);
    if (kind == BPF_MISC) BPF_MISCOP(step.code) == BPF_TAX ? x = a : a = x;
  }
  return SECCOMP_RET_ALLOW;
}

}  // namespace perftally::translator
