#include "translator/program_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "translator/elf.hpp"

namespace perftally::translator {
namespace {

constexpr Verdict translatable{.kind = Verdict::translatable};

Verdict open_executable(int directory, const char* path, int flags, File& file) {
  struct stat status {};
  long result = sys(SYS_newfstatat, directory, path, &status, flags & AT_SYMLINK_NOFOLLOW);
  if (failed(result)) return failure(result);
  if (!S_ISREG(status.st_mode)) return failure(S_ISLNK(status.st_mode) ? -ELOOP : -EACCES);
  result = sys(SYS_faccessat2, directory, path, X_OK, AT_EACCESS);
  // Older kernels lack the call, and older sandboxes forbid it.
  if (result == -ENOSYS || result == -EPERM) result = sys(SYS_faccessat, directory, path, X_OK);
  if (failed(result)) return failure(result);
  file.reset(sys(SYS_openat, directory, path, O_RDONLY | O_CLOEXEC));
  if (file) return translatable;
  return untranslatable(file.get() == -EACCES ? Escape::unreadable : Escape::out_of_reach, path);
}

bool is_privileged(int descriptor) {
  struct stat status {};
  sys(SYS_fstat, descriptor, &status);
  constexpr mode_t sets_group = S_ISGID | S_IXGRP;
  return (status.st_mode & S_ISUID) != 0 || (status.st_mode & sets_group) == sets_group ||
         sys(SYS_fgetxattr, descriptor, "security.capability", 0, 0) > 0;
}

bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }

/// False if it names no interpreter, or one that is cut off.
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

Verdict ProgramFile::open(int directory, const char* path, int flags) {
  for (;;) {
    const Verdict verdict = open_executable(directory, path, flags, program);
    if (verdict.kind != Verdict::translatable) return verdict;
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

Verdict ProgramFile::open_elf(const char* path) {
  ElfFile file{};
  if (!file.read(program.get())) {
    const bool foreign = file.has_magic() && file.is_foreign();
    return untranslatable(foreign ? Escape::not_64_bit : Escape::unknown_format, path);
  }
  if (is_privileged(program.get())) return untranslatable(Escape::privileged, path);
  const Elf64_Phdr* request = file.find(PT_INTERP);
  if (request == nullptr) return translatable;

  char name[path_size] = {};
  if (request->p_filesz < 2 || request->p_filesz > sizeof name) return failure(-ENOEXEC);
  sys(SYS_pread64, program.get(), name, request->p_filesz, request->p_offset);
  if (name[request->p_filesz - 1] != 0) return failure(-ENOEXEC);
  const Verdict verdict = open_executable(AT_FDCWD, name, 0, loader);
  if (verdict.kind == Verdict::translatable && !file.read(loader.get())) return failure(-ELIBBAD);
  return verdict;
}

Verdict inspect(const char* path) { return ProgramFile{}.open(AT_FDCWD, path, 0); }

}  // namespace perftally::translator
