#include "random/program.hpp"

#include <asm/prctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <utility>

#include "random/fragments.hpp"

namespace perftally::testing {
namespace {

using Modules = std::vector<Module>;

// The program has stacks of its own, so that every address is the same in every run.
constexpr std::int64_t stacks = 0x1234'5670'0000;
constexpr std::int64_t stack_size = 1 << 17;
constexpr std::int64_t stack_top = stacks + 2 * stack_size - page;
constexpr int read_write = PROT_READ | PROT_WRITE;

std::string offset_of(const std::string& label) { return label + " - home_start"; }

void map_stacks(Writer& out) {
  out.system_call(SYS_mmap, {stacks, 2 * stack_size, read_write,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0});
  out.op(load, "mov (%rsp), %rax");
  out.op(plain, "movabs ${}, %rsp", stack_top);
  out.op(store, "mov %rax, (%rsp)");  // The rounds that are left.
  out.system_call(SYS_sigaltstack, {out.home->address("alternate_stack"), 0});
}

void map_modules(Writer& out, const Modules& modules) {
  out.system_call(SYS_memfd_create, {out.home->address("file_name"), 0});
  out.op(plain, "mov %eax, %edi");
  out.op(plain, "mov ${}, %esi", image_file);
  out.system_call(SYS_dup2);
  out.system_call(SYS_write, {image_file, out.home->address("home_start"), offset_of("marker")});
  for (const Module& module : modules) {
    if (&module == out.home) continue;
    const std::string start = module.name + "_start";
    out.system_call(
        SYS_mmap, {module.address(start), fmt::format("{} + {} - {}", module.guard(), page, start),
                   PROT_READ | PROT_EXEC | (module.writable ? PROT_WRITE : 0),
                   MAP_PRIVATE | MAP_FIXED, image_file, offset_of(start)});
  }
}

/// Puts back all that a round can change, but for the checksum.
void reset(Writer& out, const Modules& modules) {
  for (const Module& module : modules) {
    const std::string data = module.address(module.data());
    out.system_call(SYS_mprotect, {data, 2L * page, read_write});
    out.system_call(SYS_pread64, {image_file, data, 2L * page, offset_of(module.data())});
  }
  out.system_call(SYS_arch_prctl, {ARCH_SET_FS, out.home->address(out.home->data())});
  out.system_call(SYS_arch_prctl, {ARCH_SET_GS, modules[1].address(modules[1].data())});
  for (const std::string& name : Writer::registers())
    out.op(plain, "movabs ${}, {}", out.bits(), name);
  clear_vectors(out);
  out.op(plain, "cmp @q, @q");
  for (const int offset : Writer::red_zone) out.op(store, "mov @q, {}(%rsp)", offset);
}

void report(Writer& out, const Modules& modules) {
  out.op(store, "mov %r15, 8(%rsp)");
  out.system_call(SYS_write, {1, stack_top + 8, 8});
  for (const Module& module : modules)
    out.system_call(SYS_write, {1, module.address(module.data()), Writer::random_bytes});
}

void entry(Writer& out, const Modules& modules, const std::vector<Function>& functions) {
  out.line(".globl _start; _start:");
  map_stacks(out);
  map_modules(out, modules);
  map_changing_pages(out);
  install_handler(out);
  out.line("round:");
  reset(out, modules);
  for (const Function& function : functions) call(out, function);
  for (const std::string& name : Writer::registers()) out.fold(name);
  out.op(update, "decq (%rsp)");
  out.op(conditional, "jnz round");
  report(out, modules);
  any_ending(out);

  signal_handler(out);
  patches(out);
  out.line("alternate_stack: .quad {}, 0, {}", stacks, stack_size);
  out.line("file_name: .asciz \"image\"");
}

void data_pages(Writer& out) {
  out.line(".balign {}; {}:", page, out.module->data());
  for (int filled = 0; filled < Writer::random_bytes; filled += 8) out.line(".quad {}", out.bits());
  out.line(".balign {0}; {1}: .skip {0}", page, out.module->guard());
}

}  // namespace

RandomProgram random_program(unsigned seed) {
  Writer out{seed};
  const Modules modules{
      {"home", out.pick({0x2'0000UL, 0x40'0000UL, 0x7fff'f000UL, 0x2000'0000'0000UL})},
      {"far", 0x3456'0000'0000},
      {"low", 0x20'0000},
      {"open", out.pick({0x1000'0000UL, 0x4567'0000'0000UL}), true}};
  out.home = modules.data();
  out.alternate_stack = out.one_in(2);

  // Each module has a leaf, and a function that calls the leaves written before it. The assembler
  // lays subsections out by number, so `home` can come first in the file and last here.
  std::vector<Function> functions;
  for (std::size_t index = modules.size(); index-- > 0;) {
    out.module = &modules[index];
    out.line(".text {}; .balign {}; {}_start:", index, page, out.module->name);
    std::vector<Function> leaves = std::exchange(out.callable, {});
    leaves.push_back(any_function(out));
    out.callable = leaves;
    functions.push_back(leaves.back());
    functions.push_back(any_function(out));
    if (out.module == out.home) entry(out, modules, functions);
    data_pages(out);
  }
  changing_pages(out);
  out.line(".text {}", modules.size());
  return {out.finish(), out.home->base};
}

}  // namespace perftally::testing
