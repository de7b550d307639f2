// Faults and signals, their handler, and the ways in which a program ends.

#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include <csignal>
#include <cstddef>

#include "random/fragments.hpp"

namespace perftally::testing {
namespace {

/// What r14 asks of the handler. Any other value is an address at which to go on.
enum Remedy { copy_r13_to_rbx, unprotect_page, nothing };

constexpr int sa_restorer = 0x0400'0000;
constexpr std::array handled_signals{SIGSEGV, SIGFPE, SIGILL, SIGTRAP, SIGUSR1};

/// A register of the interrupted code, given the handler's third argument in rbp.
std::string saved(int index) {
  return fmt::format("{}(%rbp)", offsetof(ucontext_t, uc_mcontext.gregs) + index * sizeof(greg_t));
}

std::string at_home(const Writer& out, const std::string& label) {
  return out.home->address(label);
}

void ask_for(Writer& out, Remedy remedy) {
  out.op(plain, "mov ${}, %r14d", static_cast<int>(remedy));
}

/// Asks the handler to go on at the label that this returns.
std::string ask_to_skip(Writer& out) {
  std::string label = out.new_label();
  out.op(plain, "lea {}(%rip), %r14", label);
  return label;
}

void protect_guard(Writer& out) {
  out.system_call(SYS_mprotect, {out.module->address(out.module->guard()), page, PROT_NONE});
  ask_for(out, unprotect_page);
}

void retried_access(Writer& out) {
  out.op(plain, "mov $64, %ebx");
  out.op(plain, "lea {}(%rip), %r13", out.module->data());
  ask_for(out, copy_r13_to_rbx);
  access_to(out, "(%rbx)");
}

void skipped_access(Writer& out) {
  const std::string after = ask_to_skip(out);
  out.op(plain, "movabs ${}, %rbx", out.pick({64L, 1L << 62}));
  access_to(out, out.pick({"(%rbx)", "64"}));
  any_instruction(out);  // Part of the same block, and never run.
  out.line("{}:", after);
}

void guarded_access(Writer& out) {
  protect_guard(out);
  access_to(out, out.module->guard() + "(%rip)");
}

void interrupted_rep(Writer& out) {
  protect_guard(out);
  out.op(plain, "lea {}-3(%rip), %rdi", out.module->guard());
  out.op(plain, "mov $6, %ecx");
  out.op(store | repeats, "rep stosb");
}

void retried_branch(Writer& out) {
  const std::string target = out.new_label();
  const bool calls = out.one_in(2);
  out.op(plain, "mov $64, %ebx");
  out.op(plain, "lea {}_pointer(%rip), %r13", target);
  ask_for(out, copy_r13_to_rbx);
  out.op(calls ? branch | update : branch | load, "{} *(%rbx)", calls ? "call" : "jmp");
  out.line("{0}_pointer: .quad {1}; {0}:", target, out.module->address(target));
  if (calls) out.op(load, "pop @q");
}

/// The call completes, and then there is no code to fetch.
void call_to_nowhere(Writer& out) {
  const std::string after = ask_to_skip(out);
  out.op(plain, "movabs ${}, %rbx", out.one_in(2) ? "0" : at_home(out, out.home->data()));
  out.op(branch | store, "call *%rbx");
  out.line("{}:", after);
  out.op(load, "pop @q");
}

void stack_fault(Writer& out) {
  if (!out.alternate_stack) return;
  const std::string next = out.new_label();
  const std::string guard = out.module->guard();
  out.op(plain, "lea {}(%rip), %r13", next);
  out.op(store, "mov %r13, {}+64(%rip)", guard);
  protect_guard(out);
  out.op(plain, "mov %rsp, %r12");
  out.op(plain, "lea {}+64(%rip), %rsp", guard);
  switch (out.below(3)) {
    case 0:
      out.op(branch | store, "call {}", next);
      break;
    case 1:
      out.op(branch | store, "call *%r13");
      break;
    default:
      out.op(branch | load, "ret");
  }
  out.line("{}:", next);
  out.op(plain, "mov %r12, %rsp");
}

void retried_division(Writer& out) {
  out.op(plain, "mov $0, %ebx");
  out.op(plain, "mov $0, %edx");
  out.op(plain, "mov $7, %r13d");
  ask_for(out, copy_r13_to_rbx);
  out.op(plain, "div %rbx");
}

void forbidden_instruction(Writer& out) {
  const std::string after = ask_to_skip(out);
  out.instruction(plain, out.pick({"ud2", "ud2", "hlt"}));
  out.line("{}:", after);
}

void breakpoint(Writer& out) {
  ask_for(out, nothing);
  out.op(plain, "int3");
}

void signal_self(Writer& out, int signal) {
  out.system_call(SYS_getpid);
  out.op(plain, "mov %eax, %edi");
  out.op(plain, "mov ${}, %esi", signal);
  out.system_call(SYS_kill);
}

/// It is blocked at first, so that the process ID is out of the registers when it arrives.
void sent_signal(Writer& out) {
  out.system_call(SYS_rt_sigprocmask, {SIG_BLOCK, at_home(out, "user_signal"), 0, 8});
  signal_self(out, SIGUSR1);
  ask_for(out, nothing);
  out.system_call(SYS_rt_sigprocmask, {SIG_UNBLOCK, at_home(out, "user_signal"), 0, 8});
}

void fold_context(Writer& out) {
  const auto fold = [&](const std::string& memory) {
    out.op(load, "add {}, %r15", memory);
    out.op(plain, "rol $7, %r15");
  };
  out.op(update, "btrq $8, {}", saved(REG_R11));  // After a system call: the oracle's trap flag.
  for (int index = REG_R8; index <= REG_RIP; ++index) fold(saved(index));
  out.op(load, "mov {}, %rax", saved(REG_EFL));
  out.op(plain, "and $0xcd5, %eax");
  out.fold("%rax");
  out.fold("%rdi");
  out.op(load, "movslq {}(%rsi), %rax", offsetof(siginfo_t, si_code));
  out.fold("%rax");
  out.op(plain, "cmp ${}, %r14", static_cast<int>(nothing));
  out.op(conditional, "je folded");
  fold(fmt::format("{}(%rsi)", offsetof(siginfo_t, si_addr)));
  fold(saved(REG_TRAPNO));
  out.line("folded:");
  out.op(store, "mov %r15, {}", saved(REG_R15));
}

}  // namespace

void signal_handler(Writer& out) {
  out.line("handler:");
  out.op(plain, "mov %rdx, %rbp");
  fold_context(out);
  out.op(plain, "cmp ${}, %r14", static_cast<int>(unprotect_page));
  out.op(conditional, "je unprotect");
  out.op(conditional, "jb repair");
  out.op(plain, "cmp ${}, %r14", static_cast<int>(nothing));
  out.op(conditional, "je handled");
  out.op(store, "mov %r14, {}", saved(REG_RIP));
  out.op(branch | load, "ret");
  out.line("repair:");
  out.op(store, "mov %r13, {}", saved(REG_RBX));
  out.op(branch | load, "ret");
  out.line("unprotect:");
  out.op(load, "mov {}(%rsi), %rdi", offsetof(siginfo_t, si_addr));
  out.op(plain, "and $-{}, %rdi", page);
  out.op(plain, "mov ${}, %esi", page);
  out.op(plain, "mov ${}, %edx", PROT_READ | PROT_WRITE);
  out.system_call(SYS_mprotect);
  out.line("handled:");
  out.op(branch | load, "ret");
  out.line("restorer:");
  out.system_call(SYS_rt_sigreturn);

  // Without SA_NODEFER, a single step in the handler would reset the action of SIGTRAP.
  const int flags = SA_SIGINFO | SA_NODEFER | sa_restorer | (out.alternate_stack ? SA_ONSTACK : 0);
  out.line("action: .quad {}, {}, {}, 0", at_home(out, "handler"), flags, at_home(out, "restorer"));
  out.line("default_action: .quad 0, 0, 0, 0");
  out.line("user_signal: .quad {}", 1 << (SIGUSR1 - 1));
}

void install_handler(Writer& out) {
  for (const int signal : handled_signals)
    out.system_call(SYS_rt_sigaction, {signal, at_home(out, "action"), 0, 8});
}

void handled_fault(Writer& out) {
  out.pick({retried_access, skipped_access, guarded_access, interrupted_rep, retried_branch,
            call_to_nowhere, stack_fault, retried_division, forbidden_instruction, breakpoint,
            sent_signal})(out);
}

void any_ending(Writer& out) {
  for (const int signal : handled_signals)
    out.system_call(SYS_rt_sigaction, {signal, at_home(out, "default_action"), 0, 8});
  some_instructions(out);
  switch (out.below(4)) {
    case 0:
      out.pick({retried_access, retried_branch, call_to_nowhere, retried_division,
                forbidden_instruction, breakpoint, interrupted_rep})(out);
      break;
    case 1:
      if (out.one_in(2)) {
        signal_self(out, out.pick({SIGKILL, SIGTERM}));
      } else {
        retried_access(out);
      }
      break;
    default:
      out.system_call(out.pick({SYS_exit, SYS_exit_group}), {out.below(100)});
  }
  for (int left = 3; left > 0; --left) any_instruction(out);  // Never run.
  out.op(branch | load, "ret");
}

}  // namespace perftally::testing
