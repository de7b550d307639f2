// Keeps a process translated across an exec.

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "translator/core/debugger.hpp"
#include "translator/core/dispatch.hpp"
#include "translator/core/hooks.hpp"
#include "translator/core/reuse/reuse.hpp"
#include "translator/core/stale_code.hpp"
#include "translator/linux/exec/launcher.hpp"
#include "translator/linux/exec/own_executable.hpp"
#include "translator/linux/exec/sandbox_files.hpp"
#include "translator/linux/system_calls.hpp"
#include "translator/support/memory.hpp"

namespace perftally::translator {
namespace {

/// The arguments of execve or execveat, in the form of execveat.
struct Exec {
  explicit Exec(const SystemCall& call)
      : at{call.number == SYS_execveat},
        directory{at ? call.integer(0) : AT_FDCWD},
        path{readable_path(call.arguments[at ? 1 : 0])},
        arguments{pointer<const char* const>(call.arguments[at ? 2 : 1])},
        environment{pointer<const char* const>(call.arguments[at ? 3 : 2])},
        flags{at ? call.integer(4) : 0} {}

  /// If false, the kernel will refuse the call, or is only being asked whether it would.
  [[nodiscard]] bool can_succeed() const {
    return path != nullptr && (flags & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW)) == 0 &&
           (*path != 0 || (flags & AT_EMPTY_PATH) != 0);
  }
  [[nodiscard]] bool uses_directory() const { return directory != AT_FDCWD && *path != '/'; }

  bool at;
  int directory;
  const char* path;
  const char* const* arguments;
  const char* const* environment;
  int flags;
};

bool is_readable_list(const char* const* list) {
  for (const char* const* item = list; item != nullptr; ++item) {
    const bool new_page = item == list || address_of(item + 1) % page_size <= sizeof *item;
    if (new_page && !readable(address_of(item), sizeof *item)) return false;
    if (*item == nullptr) break;
  }
  return true;
}

ExecCheck open_as_named(const Exec& exec, ProgramFile& file) {
  if (*exec.path != 0) return file.open(exec.directory, exec.path, exec.flags & ~AT_EMPTY_PATH);
  if (failed(sys(SYS_fcntl, exec.directory, F_GETFD))) return failure(-EBADF);
  // The descriptor itself may not be open for reading.
  char path[64];
  TextWriter{path} << "/proc/thread-self/fd/" << exec.directory;
  if (failed(sys(SYS_faccessat, AT_FDCWD, path, F_OK)))
    return file.open(exec.directory, "", AT_EMPTY_PATH);
  return file.open(AT_FDCWD, path, 0);
}

ExecCheck open_program(const Thread& thread, const Exec& exec, ProgramFile& file) {
  const ExecCheck verdict = open_as_named(exec, file);
  if (!file.program || !is_translator(FileId::of(file.program.get()))) return verdict;
  ExecutableLink link;
  const bool named = file.script_count == 0 && link.find(thread, exec.directory, exec.path);
  return file.open(AT_FDCWD, named ? link.path : path_of_own_executable(thread), 0);
}

ExecCheck try_translated_exec(Thread& thread, const Exec& exec) {
  if (process.history.filter_forbids_exec) return untranslatable(NativeReason::filtered, exec.path);
  ProgramFile file{process.history.locks_below};
  const ExecCheck verdict = open_program(thread, exec, file);
  if (verdict.kind != ExecCheck::translatable) return verdict;
  if (process.ledger->tracing && is_traced())
    return untranslatable(NativeReason::traced, exec.path);

  char path[sizeof(LaunchMessage::path)];
  TextWriter writer{path};
  if (exec.uses_directory()) writer << "/dev/fd/" << exec.directory << (*exec.path != 0 ? "/" : "");
  writer << exec.path;
  if (file.script_count != 0) {
    if (!is_readable_list(exec.arguments)) return failure(-EFAULT);
    // As in the kernel: the exec would close the descriptor through which the script is named.
    if (exec.uses_directory() && sys(SYS_fcntl, exec.directory, F_GETFD) == FD_CLOEXEC) {
      return failure(-ENOENT);
    }
  }
  OpenRuntimeFiles files;
  if (process.ledger->closed || !open_runtime_files(thread, files)) {
    return untranslatable(NativeReason::out_of_reach, path);
  }
  save_code_before_exec(Locked{});
  look_for_stale_code_at_end(Locked{}, thread);
  ExecState exec_state{.deferred = thread.deferred,
                       .ledger_serial = thread.ledger_serial,
                       .random_state = thread.random_state,
                       .in_foreign_namespace = process.in_foreign_namespace,
                       .has_sandbox_files = thread.sandbox_files != 0,
                       .history = process.history};
  hooks::before_exec(thread, exec_state.tools);
  const ExecCheck refusal = exec_translator(process.settings, files, file, path, exec.arguments,
                                            exec.environment, exec_state, thread.scratch);
  set_unverified(Locked{}, true);
  return refusal;
}

}  // namespace

void on_exec(Thread& thread, const SystemCall& call) {
  const Exec exec{call};
  if (!process.launched() || !exec.can_succeed()) return pass_to_kernel(thread);
  const ExecCheck verdict = try_translated_exec(thread, exec);
  if (verdict.kind == ExecCheck::fails) return answer(thread, -verdict.error);
  if (is_translator(FileId::at(exec.directory, exec.path))) {
    thread.context.system_call_argument(exec.at ? 1 : 0) =
        address_of(path_of_own_executable(thread));
  }
  hooks::before_native_exec(thread);
  thread.pending_native_report = report_native(verdict.why, verdict.culprit);
  pass_to_kernel(thread);
}

}  // namespace perftally::translator
