// Instructions that do not branch, each with its traits by the rules in docs/reference/soft.md.

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include "random/fragments.hpp"

namespace perftally::testing {
namespace {

using Forms = std::vector<std::pair<Traits, std::string>>;

void add(Forms& forms, Traits traits, std::initializer_list<const char*> texts) {
  for (const char* text : texts) forms.emplace_back(traits, text);
}

void add_integer_forms(Forms& forms) {
  add(forms, plain,  // These write every flag.
      {"add @q, @q", "sub @d, @d", "xor @q, @q", "cmp @q, @q", "test @b, @b", "add @i, @q",
       "neg @q", "xadd @q, @q", "or @w, @w"});
  add(forms, plain,  // These read flags, or write only some, or only sometimes.
      {"adc @q, @q",  "sbb @q, @q",    "inc @q",      "dec @d",
       "set@c @b",    "cmov@c @q, @q", "rol @n, @q",  "rcr $1, @q",
       "shl %cl, @q", "shr @n, @d",    "sar $0, @q",  "shl $32, @d",
       "bt @q, @q",   "btc @n, @q",    "imul @q, @q", "shld @n, @q, @q",
       "mul @q",      "bsf @q, @q",    "stc",         "cmc",
       "sahf",        "lahf"});
  add(forms, plain,  // These keep the flags, and touch no memory.
      {"mov @q, @q", "mov @i, @q", "not @q", "bswap @q", "xchg @q, @q", "cqo", "lea 7(@q,@q,4), @q",
       "nop", "pause", "endbr64", "lfence", "mfence", "nopw 0(@q,@q,1)", "prefetcht0 @m",
       "prefetchw @m", "nopl @m", "lea -9(%rip), @q", "lea 64(%rip), @d"});
  add(forms, load,
      {"mov @m, @q", "add @m, @q", "adc @m, @d", "cmp @q, @m", "cmpq @i, @m", "testb @n, @m",
       "movzbl @m, @d", "movslq @m, @q", "imul @i, @m, @q", "mulq @m", "cmov@c @m, @q",
       "btq @n, @m"});
  add(forms, store, {"mov @q, @m", "mov @b, @m", "movq @i, @m", "movw @n, @m", "set@c @m"});
  add(forms, update,
      {"add @q, @m", "sbb @d, @m", "xorq @i, @m", "incq @m", "notl @m", "rolq @n, @m",
       "shlq %cl, @m", "xadd @q, @m", "cmpxchg @q, @m", "btsq @n, @m"});
  add(forms, atomic,
      {"lock add @q, @m", "lock decl @m", "lock xadd @q, @m", "lock cmpxchg @q, @m", "xchg @q, @m",
       "xchg @b, @m", "lock btrq @n, @m", "lock cmpxchg8b @m", "lock cmpxchg16b @v"});
}

void add_vector_forms(Forms& forms) {
  add(forms, plain, {"movq @q, @x", "movq @x, @q", "paddq @x, @x", "pmovmskb @x, @d"});
  add(forms, load, {"movdqa @v, @x", "pshufd @n, @v, @x", "pinsrw $3, @m, @x", "ucomisd @m, @x"});
  add(forms, store, {"movups @x, @v", "movq @x, @m", "movnti @q, @m"});
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) {
    add(forms, plain, {"vpermq @n, @y, @y", "shlx @q, @q, @q"});
    add(forms, load,
        {"vpaddd @v, @y, @y", "vpblendd @n, @v, @y, @y", "andn @m, @q, @q", "mulx @m, @q, @q",
         "rorx @n, @m, @q"});
    add(forms, store, {"vmovdqu @y, @v", "vextracti128 $1, @y, @v"});
  }
  if (__builtin_cpu_supports("avx512f")) {
    add(forms, plain, {"kmovw @d, %k1", "valignq $3, %zmm31, @z, @z", "vpaddq @z, @z, %zmm31"});
    add(forms, load, {"vpternlogd @n, @v, @z, @z", "vpaddq @m{1to8}, @z, @z"});
    add(forms, store, {"vmovdqa64 @z, @v", "vmovdqu32 %zmm31, @v"});
  }
}

const Forms& all_forms() {
  static const Forms forms = [] {
    Forms all;
    add_integer_forms(all);
    add_vector_forms(all);
    return all;
  }();
  return forms;
}

void string_instruction(Writer& out) {
  static const Forms forms{{update, "movsb"},    {update, "rep movsq"}, {store, "rep stosb"},
                           {store, "stosl"},     {load, "lodsq"},       {load, "repe cmpsb"},
                           {load, "repne scasb"}};
  const auto& [traits, text] = out.pick(forms);
  const bool backwards = out.one_in(4);
  out.op(plain, "lea {}+128(%rip), %rsi", out.module->data());
  out.op(plain, "lea {}+{}(%rip), %rdi", out.module->data(), out.pick({128, 136, 384}));
  out.op(plain, "mov ${}, %ecx", out.pick({0, 0, 1, 2, 5}));
  if (backwards) out.op(plain, "std");
  if (out.one_in(2)) out.op(branch, "jmp .+2");  // The direction has to last into a new block.
  out.instruction(traits | repeats, text);
  if (backwards) out.op(plain, "cld");
}

void stack_instructions(Writer& out) {
  switch (out.below(4)) {
    case 0:
      out.instruction(store, out.pick({"push @q", "push @i", "push %rsp"}));
      return out.op(load, "pop @q");
    case 1:
      out.op(update, "pushq @m");
      return out.op(update, "popq {}(%rip)", out.module->data());
    case 2:
      out.op(store, "pushf");
      out.op(update, "andq $0x8d5, (%rsp)");  // Only the arithmetic flags.
      return out.op(load, "popf");
    default:
      out.op(store, "enter $16, $0");
      return out.op(load, "leave");
  }
}

void masked_access(Writer& out) {
  if (__builtin_cpu_supports("avx512f") && out.one_in(2)) {
    out.instruction(load, "vmovdqu32 @v, @z{%k1}");
    out.instruction(store, "vpcompressd @z, @v{%k1}");
    out.op(plain, "lea {}(%rip), %rdx", out.module->data());
    out.op(plain, "vpsrld $26, @z, %zmm20");
    out.instruction(store, "vpscatterdd @z, (%rdx,%zmm20,4){%k1}");
  } else if (__builtin_cpu_supports("avx2")) {
    out.op(store, "vpmaskmovd @y, @y, @v");
    out.op(plain, "lea {}(%rip), %rdx", out.module->data());
    out.op(plain, "vpsrld $26, @y, %ymm1");
    out.op(load, "vpgatherdd %ymm2, (%rdx,%ymm1,4), %ymm3");
  }
}

void implicit_access(Writer& out) {
  out.op(plain, "lea {}(%rip), %rbx", out.module->data());
  out.op(load, "xlat");
  out.op(load, "fildl @m");
  out.op(store, "fistpq @m");
  out.op(store, "movabs %rax, {}", out.module->address(out.module->data()));
}

void move_gs(Writer& out) {
  const std::string base = out.module->address(out.module->data());
  if ((getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) != 0 && out.one_in(2)) {
    const std::string holder = out.any_register();
    out.op(plain, "rdgsbase @q");
    out.op(plain, "movabs ${}, {}", base, holder);
    out.op(plain, "wrgsbase {}", holder);
  } else {
    out.system_call(SYS_arch_prctl, {ARCH_GET_GS, base});
    out.system_call(SYS_arch_prctl, {ARCH_SET_GS, base});
  }
}

}  // namespace

void any_instruction(Writer& out) {
  const auto& [traits, text] = out.pick(all_forms());
  out.instruction(traits, text);
}

void access_to(Writer& out, const std::string& memory) {
  std::pair<Traits, std::string> form;
  while ((form.first & update) == 0) form = out.pick(all_forms());
  const std::size_t mark = std::min(form.second.find("@m"), form.second.find("@v"));
  out.instruction(form.first, form.second.replace(mark, 2, memory));
}

void clear_vectors(Writer& out) {
  if (__builtin_cpu_supports("avx")) out.op(plain, "vzeroall");
  for (int index = 0; index < 16; ++index) out.op(plain, "movq @q, %xmm{}", index);
  if (!__builtin_cpu_supports("avx512f")) return;
  out.op(plain, "vpbroadcastq @q, %zmm31");
  out.op(plain, "kmovw @d, %k1");
}

void special_sequence(Writer& out) {
  out.pick({string_instruction, string_instruction, stack_instructions, stack_instructions,
            masked_access, implicit_access, move_gs})(out);
}

}  // namespace perftally::testing
