#include "translator/linux/exec/program_file.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>

#include "translator/linux/exec/elf.hpp"
#include "translator/linux/files.hpp"

namespace perftally::translator {
namespace {

constexpr ExecCheck translatable{.kind = ExecCheck::translatable};

/// Returns the errno, negated, with which the kernel would refuse to run the file; or 0.
long refusal_of(int directory, const char* path, int flags) {
  long result = sys(SYS_faccessat2, directory, path, X_OK, AT_EACCESS | (flags & AT_EMPTY_PATH));
  // Older kernels lack the call, and older sandboxes forbid it.
  if (result == -ENOSYS || result == -EPERM) result = sys(SYS_faccessat, directory, path, X_OK);
  if (failed(result)) return result;
  // Probe with an exec that must fail. Since Linux 6.8 the kernel first opens the file, and so
  // reports if a writer or a security module such as Landlock prevents that.
  constexpr Address bad_arguments = 1;
  result = sys(SYS_execveat, directory, path, bad_arguments, 0, flags);
  return result == -ETXTBSY || result == -EACCES ? result : 0;
}

/// Whether running the file could change the process's privileges.
bool is_privileged(int descriptor) {
  const struct stat status = status_of(descriptor);
  constexpr mode_t sets_group = S_ISGID | S_IXGRP;
  const bool changes_id =
      ((status.st_mode & S_ISUID) != 0 && status.st_uid != sys(SYS_geteuid)) ||
      ((status.st_mode & sets_group) == sets_group && status.st_gid != sys(SYS_getegid));
  return (changes_id && sys(SYS_prctl, PR_GET_NO_NEW_PRIVS) != 1) ||
         sys(SYS_fgetxattr, descriptor, "security.capability", 0, 0) > 0;
}

bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }

/// False if the line names no interpreter, or the interpreter's path is cut off.
bool parse(Shebang& script) {
  char* const limit = script.line + sizeof script.line - 2;
  char* end = script.line;
  while (end != limit && *end != '\n' && *end != 0) ++end;
  const bool whole = *end == '\n' || *end == 0;
  char* at = script.line + 2;
  while (at != end && is_blank(*at)) ++at;
  script.interpreter = at;
  while (at != end && !is_blank(*at)) ++at;
  if (at == script.interpreter || (at == end && !whole)) return false;
  while (is_blank(end[-1])) --end;
  *end = 0;
  while (at != end && is_blank(*at)) *at++ = 0;
  script.argument = at == end ? nullptr : at;
  return true;
}

}  // namespace

ExecCheck ProgramFile::open_executable(int directory, const char* path, int flags,
                                       File& file) const {
  struct stat status {};
  const long result = sys(SYS_newfstatat, directory, path, &status, flags);
  if (failed(result)) return failure(result);
  if (!S_ISREG(status.st_mode)) return failure(S_ISLNK(status.st_mode) ? -ELOOP : -EACCES);
  if (const long refusal = refusal_of(directory, path, flags)) return failure(refusal);
  if (*path == 0) {
    file.borrow(directory);
  } else {
    open_for_reading(file, directory, path, FileId::of(status), locks_below_);
  }
  if (file) return translatable;
  return untranslatable(
      file.get() == -EACCES ? NativeReason::unreadable : NativeReason::out_of_reach, path);
}

ExecCheck ProgramFile::open(int directory, const char* path, int flags) {
  for (;;) {
    const ExecCheck verdict = open_executable(directory, path, flags, program);
    if (verdict.kind != ExecCheck::translatable) return verdict;
    Shebang script{};
    sys(SYS_pread64, program.get(), script.line, sizeof script.line - 1, 0);
    if (after(script.line, "#!") == nullptr) return open_elf(path);
    if (script_count == most_scripts) return failure(-ELOOP);
    Shebang& kept = scripts[script_count++] = script;
    if (!parse(kept)) return failure(-ENOEXEC);
    directory = AT_FDCWD;
    path = kept.interpreter;
    flags = 0;
  }
}

ExecCheck ProgramFile::open_elf(const char* path) {
  // Only the kernel can say what becomes of a malformed file, or of one for binfmt_misc.
  const auto unknown = [path] { return untranslatable(NativeReason::unknown_format, path); };
  ElfFile file{};
  if (!file.read(program.get()))
    return file.is_32_bit() ? untranslatable(NativeReason::not_64_bit, path) : unknown();
  if (is_privileged(program.get())) return untranslatable(NativeReason::privileged, path);

  if (const Elf64_Phdr* request = file.find(PT_INTERP)) {
    char name[path_size] = {};
    const auto size = static_cast<long>(request->p_filesz);
    if (size < 2 || request->p_filesz > sizeof name ||
        sys(SYS_pread64, program.get(), name, size, request->p_offset) != size ||
        name[size - 1] != 0) {
      return unknown();
    }
    const ExecCheck verdict = open_executable(AT_FDCWD, name, 0, loader);
    if (verdict.kind != ExecCheck::translatable) return verdict;
    if (!file.read(loader.get())) return unknown();
  }
  const bool fits = memory_limit() >= translator_footprint;
  return fits ? translatable : untranslatable(NativeReason::no_memory, path);
}

ExecCheck inspect(const char* path) { return ProgramFile{}.open(AT_FDCWD, path, 0); }

}  // namespace perftally::translator
