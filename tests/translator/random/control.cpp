// Jumps, loops, calls and functions. Flags are live across all of them.

#include "random/fragments.hpp"

namespace perftally::testing {
namespace {

void body(Writer& out, int depth);

/// Jumps to or calls `target`, through a register or through memory.
void indirect(Writer& out, const std::string& mnemonic, const std::string& target) {
  const Traits traits = mnemonic == "call" ? branch | store : branch;
  const char* prefix = out.pick({"", "", "notrack ", "bnd "});
  if (out.one_in(2)) {
    const std::string holder = out.any_register();
    out.op(plain, "movabs ${}, {}", target, holder);
    out.op(traits, "{}{} *{}", prefix, mnemonic, holder);
    return;
  }
  out.op(plain, "movabs ${}, %rax", target);
  out.op(plain, "movq %rax, %xmm7");  // Making an operand may take any general register.
  const std::string slot = out.any_memory();
  out.op(store, "movq %xmm7, {}", slot);
  out.op(traits | load, "{} *{}", mnemonic, slot);
}

void fold_flags(Writer& out, int /*depth*/) {
  out.op(plain, "lahf");
  out.op(plain, "seto %al");
  out.fold("%rax");
}

void if_else(Writer& out, int depth) {
  const std::string otherwise = out.new_label();
  const std::string end = out.new_label();
  out.op(conditional, "j@c {}", otherwise);
  if (out.one_in(3)) out.op(conditional, "j@c {}", end);
  body(out, depth);
  out.op(branch, "jmp {}", end);
  out.line("{}:", otherwise);
  body(out, depth);
  out.line("{}:", end);
}

void counted_loop(Writer& out, int depth) {
  const std::string top = out.new_label();
  const std::string counter =
      fmt::format("{}+{}(%rip)", out.module->data(), Writer::random_bytes + out.loop_counters++);
  out.op(store, "movb ${}, {}", 2 + out.below(2), counter);
  out.line("{}:", top);
  body(out, depth);
  out.op(update, "decb {}", counter);
  out.op(conditional, "jnz {}", top);
}

void rcx_loop(Writer& out, int /*depth*/) {
  const std::string top = out.new_label();
  const std::string end = out.new_label();
  const bool narrow = out.one_in(3);
  out.op(plain, "movabs ${}, %rcx", out.below(4) + (narrow ? 1L << 32 : 0));
  out.op(conditional, "{} {}", narrow ? "jecxz" : "jrcxz", end);
  out.line("{}:", top);
  if (!out.one_in(4)) out.op(plain, "adc @q, %rax");
  out.op(conditional, "{}{} {}", narrow ? "addr32 " : "", out.pick({"loop", "loope", "loopne"}),
         top);
  out.line("{}:", end);
}

void jump_table(Writer& out, int depth) {
  const std::string table = out.new_label();
  const std::string end = out.new_label();
  out.op(plain, "movzbl @b, %ecx");
  out.op(plain, "lea {}(%rip), %rdx", table);
  out.op(branch | load, "jmp *(%rdx,%rcx,8)");
  out.line("{0}: .rept 128; .quad {1}, {2}; .endr", table, out.module->address(table + "_0"),
           out.module->address(table + "_1"));
  for (int arm = 0; arm < 2; ++arm) {
    out.line("{}_{}:", table, arm);
    body(out, depth);
    out.op(branch, "jmp {}", end);
  }
  out.line("{}:", end);
}

void odd_jump(Writer& out, int /*depth*/) {
  const std::string next = out.new_label();
  switch (out.below(4)) {
    case 0:  // A return with no call.
      out.op(plain, "lea {}(%rip), %rsi", next);
      out.op(store, "push %rsi");
      out.op(branch | load, "ret");
      break;
    case 1:  // A call with no return.
      out.op(branch | store, "call {}", next);
      out.line("{}:", next);
      return out.op(load, "pop @q");
    case 2:  // Into the middle of an instruction, as old C libraries did.
      out.op(conditional, "j@c {}+1", next);
      out.line("{}:", next);
      out.op(atomic, "lock incq {}(%rip)", out.module->data());
      return out.declare_tail(update, 1);
    default:
      indirect(out, "jmp", out.module->address(next));
  }
  out.line(".byte 0x06, 0x0f, 0xff; {}:", next);  // Never reached, and not code.
}

void any_call(Writer& out, int /*depth*/) {
  if (!out.callable.empty()) call(out, out.pick(out.callable));
}

/// More instructions than a byte can count.
void long_block(Writer& out, int /*depth*/) {
  if (!out.one_in(12)) return;
  for (int left = 300; left > 0; --left) out.op(load, "mov -8(%rsp), %rax");
}

template <void (*write)(Writer&)>
void flat(Writer& out, int /*depth*/) {
  write(out);
}

void fragment(Writer& out, int depth) {
  some_instructions(out);
  if (depth > 0 && out.one_in(3))
    return out.pick({if_else, counted_loop, jump_table})(out, depth - 1);
  out.pick({fold_flags, fold_flags, rcx_loop, odd_jump, odd_jump, any_call, long_block,
            flat<special_sequence>, flat<special_sequence>, flat<handled_fault>,
            flat<changed_code>})(out, depth);
}

void body(Writer& out, int depth) {
  for (int left = out.below(3); left > 0; --left) fragment(out, depth);
}

}  // namespace

void some_instructions(Writer& out) {
  for (int left = out.below(6); left > 0; --left) any_instruction(out);
  if (out.one_in(2)) out.fold(out.any_register());
}

void call(Writer& out, const Function& function) {
  if (function.popped_bytes > 0) out.op(plain, "lea -{}(%rsp), %rsp", function.popped_bytes);
  if (function.module == out.module && out.one_in(2)) {
    out.op(branch | store, "call {}", function.label);
  } else {
    indirect(out, "call", function.module->address(function.label));
  }
}

Function any_function(Writer& out) {
  Function function{out.module, out.new_label(), out.pick({0, 0, 8, 264})};
  out.line("{}:", function.label);
  for (const int offset : Writer::red_zone) out.op(store, "mov @q, {}(%rsp)", offset);
  for (int left = 6; left > 0; --left) fragment(out, 2);
  for (const int offset : Writer::red_zone) {
    out.op(load, "mov {}(%rsp), %rbp", offset);
    out.fold("%rbp");
  }
  if (function.popped_bytes > 0) {
    out.op(branch | load, "ret ${}", function.popped_bytes);
  } else {
    out.instruction(branch | load, out.pick({"ret", "rep ret"}));
  }
  return function;
}

}  // namespace perftally::testing
