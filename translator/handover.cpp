#include "translator/handover.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <initializer_list>

namespace perftally::translator {
namespace {

bool open_file(File& file, const Link::File& wanted, int access) {
  file.reset(sys(SYS_open, wanted.path, access | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  struct stat status {};
  return sys(SYS_fstat, file.get(), &status) == 0 && status.st_dev == wanted.device &&
         status.st_ino == wanted.inode;
}

/// Each script's interpreter comes before it, and the first script replaces argument 0.
const char* const* with_interpreters(const ProgramFile& file, const char* path,
                                     const char* const* arguments, Scratch& scratch) {
  std::size_t count = 0;
  while (arguments != nullptr && arguments[count] != nullptr) ++count;
  if (scratch.start != 0) sys(SYS_munmap, scratch.start, scratch.size);
  scratch = {};
  const std::size_t size = (count + std::size_t{2} * ProgramFile::most_scripts + 2) * sizeof path;
  const long start =
      sys(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (failed(start)) return nullptr;
  scratch = {static_cast<Address>(start), size};

  const char** next = pointer<const char*>(scratch.start);
  for (int index = file.script_count; index-- > 0;) {
    *next++ = file.scripts[index].interpreter;
    if (file.scripts[index].argument != nullptr) *next++ = file.scripts[index].argument;
  }
  *next++ = path;
  for (std::size_t index = 1; index < count; ++index) *next++ = arguments[index];
  return pointer<const char*>(scratch.start);
}

/// The kernel puts "/dev/fd/N" above the arguments, so N's digits would move them, and counts.
void use_three_digits(File& file) {
  const long moved = sys(SYS_fcntl, file.get(), F_DUPFD_CLOEXEC, 100);
  if (!failed(moved)) file.reset(moved);
}

}  // namespace

bool LinkFiles::open(const Link& link) {
  return open_file(image, link.image, O_RDONLY) && open_file(ledger, link.ledger, O_RDWR) &&
         open_file(decoder, link.decoder, O_RDONLY);
}

Verdict hand_over(LinkFiles& files, const ProgramFile& file, const char* path,
                  const char* const* arguments, const char* const* environment,
                  const Inheritance& inheritance, Scratch& scratch) {
  if (file.script_count != 0) {
    arguments = with_interpreters(file, path, arguments, scratch);
    if (arguments == nullptr) return untranslatable(Escape::out_of_reach, path);
  }
  int ends[2] = {-1, -1};
  sys(SYS_pipe2, ends, O_CLOEXEC | O_NONBLOCK);
  const File reading{ends[0]};
  const File writing{ends[1]};
  Handover handover{.ledger = files.ledger.get(),
                    .decoder = files.decoder.get(),
                    .program = file.program.get(),
                    .loader = file.loader.get(),
                    .inheritance = inheritance};
  TextWriter{handover.name} << base_name(path);
  TextWriter{handover.path} << path;
  const auto size = static_cast<long>(offsetof(Handover, path) + __builtin_strlen(handover.path));
  if (sys(SYS_write, writing.get(), &handover, size) != size) {
    return untranslatable(Escape::out_of_reach, path);
  }

  use_three_digits(files.image);
  sys(SYS_lseek, files.image.get(), reading.get(), SEEK_SET);
  for (const int kept : {files.image.get(), reading.get(), handover.ledger, handover.decoder,
                         handover.program, handover.loader}) {
    if (kept >= 0) sys(SYS_fcntl, kept, F_SETFD, 0);
  }
  return failure(sys(SYS_execveat, files.image.get(), "", arguments, environment, AT_EMPTY_PATH));
}

Verdict launch(const Link& link, const char* path, const char* const* arguments,
               const char* const* environment) {
  ProgramFile file;
  const Verdict verdict = file.open(AT_FDCWD, path, 0);
  if (verdict.kind != Verdict::translatable) return verdict;
  LinkFiles files;
  if (!files.open(link)) return untranslatable(Escape::out_of_reach, path);
  Scratch scratch{};
  return hand_over(files, file, path, arguments, environment, {}, scratch);
}

}  // namespace perftally::translator
