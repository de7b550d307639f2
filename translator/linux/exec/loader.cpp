// The entry point of a translator that was exec'd. It loads the program as the kernel would have.

#include <sys/mman.h>
#include <sys/prctl.h>

#include "translator/core/code_files.hpp"
#include "translator/core/code_map.hpp"
#include "translator/core/dispatch.hpp"
#include "translator/core/hooks.hpp"
#include "translator/core/reuse/reuse.hpp"
#include "translator/linux/exec/elf.hpp"
#include "translator/linux/exec/launcher.hpp"
#include "translator/linux/exec/own_executable.hpp"
#include "translator/linux/exec/sandbox_files.hpp"
#include "translator/linux/randomness.hpp"
#include "translator/linux/signals/signal_actions.hpp"
#include "translator/x86_64/switch.hpp"

namespace perftally::translator {
namespace {

LaunchMessage message;  // AT_EXECFN points into it.
const char* const* arguments;
const char* const* environment;

/// What the kernel left on the stack: argc, the arguments, the environment, the auxiliary vector.
class FirstStack {
 public:
  explicit FirstStack(Word* start) : start_{start}, vector_{start + start[0] + 2} {
    while (*vector_++ != 0) {
    }
  }

  /// An entry of the auxiliary vector. If there is none, a dummy that reads 0.
  Word& operator[](Word type) {
    for (Word* entry = vector_; *entry != AT_NULL; entry += 2) {
      if (*entry == type) return entry[1];
    }
    return absent_ = 0;
  }

  /// Makes /proc/self/auxv and /proc/self/stat describe the program, if the kernel allows.
  void show_in_proc(Range code, Range data, Address end_of_strings) const {
    Word* end = vector_;
    while (*end != AT_NULL) end += 2;
    const Address first_variable = start_[start_[0] + 2];
    const Address variables = first_variable != 0 ? first_variable : end_of_strings;
    const auto heap = static_cast<Address>(sys(SYS_brk, 0));
    const prctl_mm_map map{
        .start_code = code.start,
        .end_code = code.end,
        .start_data = data.start,
        .end_data = data.end,
        .start_brk = heap,
        .brk = heap,
        .start_stack = address_of(start_),
        .arg_start = start_[0] != 0 ? start_[1] : variables,
        .arg_end = variables,
        .env_start = variables,
        .env_end = end_of_strings,
        .auxv = pointer<__u64>(address_of(vector_)),
        .auxv_size = static_cast<__u32>(address_of(end + 2) - address_of(vector_)),
        .exe_fd = ~0U};
    sys(SYS_prctl, PR_SET_MM, PR_SET_MM_MAP, &map, sizeof map, 0);
  }

 private:
  Word* start_;
  Word* vector_;
  Word absent_ = 0;
};

/// Replaces the translator with the program, which has not run yet. Returns only if that fails.
void exec_natively(NativeReason why) {
  report_native(why, message.path);
  hooks::on_start_failed(message.exec_state.ledger_serial, message.exec_state.tools);
  close_at_exec(message);
  sys(SYS_rt_sigprocmask, SIG_UNBLOCK, &message.exec_state.deferred, 0, sizeof(SignalSet));
  // The path may now name another file, as /proc/self/exe does.
  const int program = message.program.number;
  if (message.added_arguments != 0 || FileId::at(AT_FDCWD, message.path) == FileId::of(program))
    sys(SYS_execve, message.path, arguments + message.added_arguments, environment);
  sys(SYS_execveat, program, "", arguments, environment, AT_EMPTY_PATH);
}

/// Returns the descriptor that the translator was run from.
int receive_launch_message(const char* own_path) {
  const char* number = after(own_path, "/dev/fd/");
  const int image = number != nullptr ? static_cast<int>(take_number(number, 10)) : -2;
  if (sys(SYS_read, File{image + 1}.get(), &message, sizeof message) <= 0) {
    give_up("the translator is not a command; use perftally stat --engine soft");
  }
  sys(SYS_fcntl, image, F_SETFD, FD_CLOEXEC);
  process.settings = message.settings;
  process.history = message.exec_state.history;
  process.in_foreign_namespace = message.exec_state.in_foreign_namespace;
  process.limits_memory = memory_limit() != RLIM_INFINITY;
  map_ledger(message.ledger.number);
  process.start_natively = exec_natively;
  hooks::on_process_start(message.ledger.number);
  sys(SYS_prctl, PR_SET_NAME, message.name);
  return image;
}

void take(File& file, LaunchMessage::Descriptor handed) {
  handed.stays_open ? file.borrow(handed.number) : file.reset(handed.number);
}

/// Call it only once the program is sure to run translated.
void close_launch_files(Thread& thread, int image) {
  OpenRuntimeFiles files;
  File program;
  File loader;
  files.image.reset(image);
  take(files.ledger, message.ledger);
  take(files.decoder, message.decoder);
  take(files.regions, message.regions);
  take(program, message.program);
  take(loader, message.loader);
  const struct stat status = status_of(program.get());
  // A program that has no name, such as a memory file, cannot be found again for /proc/self/exe.
  if (message.exec_state.has_sandbox_files || status.st_nlink == 0) {
    adopt_sandbox_files(thread, files, program.get(), message.path);
  } else {
    mark_as_running(files.ledger.get(), FileId::of(status));
  }
}

struct Loaded {
  ElfFile file;
  Address bias;
  Range code;
  Range data;
  Address headers;

  [[nodiscard]] Address entry() const { return bias + file.header.e_entry; }
};

void load(const Locked& lock, int file, Loaded& loaded) {
  if (!loaded.file.read(file) || !map_segments(loaded.file, file, loaded.bias)) {
    give_up("the program's segments cannot be mapped",
            process.limits_memory ? NativeReason::no_memory : NativeReason::unknown_format);
  }
  for (const Elf64_Phdr& segment : loaded.file) {
    if (segment.p_type != PT_LOAD) continue;
    const Address start = loaded.bias + segment.p_vaddr;
    const Range pages{page_floor(start), page_ceiling(start + segment.p_memsz)};
    const bool is_code = (segment.p_flags & PF_X) != 0;
    code_map(lock).note_mapping(pages, protection_of(segment), !is_code);
    if (is_code) watch_file(lock, file, page_floor(segment.p_offset), pages);
    loaded.data = {start, start + segment.p_filesz};
    if (is_code) loaded.code = loaded.data;
    const Word headers = loaded.file.header.e_phoff - segment.p_offset;
    if (headers < segment.p_filesz) loaded.headers = start + headers;
  }
}

/// Registers the vDSO as code. Otherwise we would have to read /proc, which may be missing.
void note_vdso(const Locked& lock, Address start) {
  if (start == 0) return;
  const auto& header = *pointer<Elf64_Ehdr>(start);
  const auto& segment = *pointer<Elf64_Phdr>(start + header.e_phoff);
  if (segment.p_type != PT_LOAD) return;
  const Range pages{start, page_ceiling(start + segment.p_memsz)};
  code_map(lock).note_protection(pages, PROT_EXEC);
  code_map(lock).note_watched(pages);
}

/// Returns the address of the first instruction.
Address load_program(const Locked& lock, FirstStack& stack) {
  static Loaded program;
  static Loaded loader;
  const int file = message.program.number;
  load(lock, file, program);
  note_own_executable(file, message.path,
                      {page_floor(program.code.start), page_ceiling(program.code.end)});
  if (message.loader.number >= 0) load(lock, message.loader.number, loader);

  note_vdso(lock, stack[AT_SYSINFO_EHDR]);

  const Address end_of_strings = stack[AT_EXECFN];
  const Elf64_Phdr* wanted_stack = program.file.find(PT_GNU_STACK);
  if (wanted_stack != nullptr && (wanted_stack->p_flags & PF_X) != 0) {
    sys(SYS_mprotect, page_floor(end_of_strings), page_size,
        PROT_READ | PROT_WRITE | PROT_EXEC | PROT_GROWSDOWN);
  }
  stack[AT_PHDR] = program.headers;
  stack[AT_PHNUM] = program.file.header.e_phnum;
  stack[AT_ENTRY] = program.entry();
  stack[AT_BASE] = loader.bias;
  stack[AT_EXECFN] = address_of(message.path);
  stack.show_in_proc(program.code, program.data, end_of_strings);
  return message.loader.number >= 0 ? loader.entry() : program.entry();
}

Thread& start_first_thread(const Locked& lock) {
  Thread* thread = allocate_thread(lock);
  if (thread == nullptr) give_up_for_memory();
  make_current(*thread);
  const ExecState& exec_state = message.exec_state;
  thread->deferred = exec_state.deferred;
  thread->ledger_serial = exec_state.ledger_serial;
  thread->random_state = exec_state.random_state;
  hooks::on_first_thread(lock, *thread, exec_state.tools);
  return *thread;
}

}  // namespace

void start_program(Word* first_stack) {
  FirstStack stack{first_stack};
  arguments = pointer<const char*>(address_of(first_stack + 1));
  environment = arguments + first_stack[0] + 1;
  const int image = receive_launch_message(pointer<char>(stack[AT_EXECFN]));
  note_cpu_features(stack[AT_HWCAP2]);
  Thread* thread = nullptr;
  {
    const Locked lock;
    const Address entry = load_program(lock, stack);
    if (!start_translator(lock, message.decoder.number)) {
      give_up("this build of Zydis cannot be loaded; install Debian's libzydis4.0");
    }
    thread = &start_first_thread(lock);
    thread->context.pc = entry;
    catch_fatal_faults(lock);
    start_reuse(lock, *thread);
  }
  process.start_natively = nullptr;
  close_launch_files(*thread, image);
  hooks::on_program_start(*thread, message.exec_state.tools);
  if (process.settings.repeatable) fill_randomly(*thread, stack[AT_RANDOM], 16);
  thread->context.stack_pointer() = address_of(first_stack);
  continue_translated(*thread);
  resume();
}

}  // namespace perftally::translator
