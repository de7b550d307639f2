#include "translator/linux/exec/launcher.hpp"

#include <sys/mman.h>

#include "translator/linux/files.hpp"

namespace perftally::translator {
namespace {

/// The argument list for a script: the interpreters first, then the script in place of argument 0.
const char* const* with_interpreters(const ProgramFile& file, const char* path,
                                     const char* const* arguments, ExecScratch& scratch) {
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

int added_arguments(const ProgramFile& file) {
  int count = 0;
  for (int index = 0; index < file.script_count; ++index)
    count += file.scripts[index].argument != nullptr ? 2 : 1;
  return count;
}

LaunchMessage::Descriptor describe(const File& file) {
  return {file.get(), file && sys(SYS_fcntl, file.get(), F_GETFD) == 0};
}

/// Sets the flags of the message's descriptors, except those marked `stays_open`.
void set_flags(const LaunchMessage& message, int flags) {
  for (const LaunchMessage::Descriptor file :
       {message.ledger, message.decoder, message.regions, message.program, message.loader}) {
    if (file.number >= 0 && !file.stays_open) sys(SYS_fcntl, file.number, F_SETFD, flags);
  }
}

/// Sets `pair` to two consecutive descriptors: the image, and a pipe that holds `message`.
bool prepare_descriptors(const File& image, const LaunchMessage& message, File (&pair)[2]) {
  int ends[2] = {-1, -1};
  sys(SYS_pipe2, ends, O_CLOEXEC | O_NONBLOCK);
  const File reading{ends[0]};
  const auto size =
      static_cast<long>(offsetof(LaunchMessage, path) + __builtin_strlen(message.path));
  if (sys(SYS_write, File{ends[1]}.get(), &message, size) != size) return false;
  // The kernel puts "/dev/fd/N" on the stack, so the length of N would move the stack and change
  // counts.
  constexpr int three_digits = 100;
  const int sources[] = {image.get(), reading.get()};
  return duplicate_in_a_row(sources, three_digits, pair) || duplicate_in_a_row(sources, 0, pair);
}

}  // namespace

bool OpenRuntimeFiles::open(const RuntimeFiles& link, int locks_below) {
  const auto open_one = [locks_below](File& file, const RuntimeFiles::File& wanted) {
    open_for_reading(file, AT_FDCWD, wanted.path, id_of(wanted), locks_below);
    return FileId::of(file.get()) == id_of(wanted);
  };
  if (!open_one(image, link.image) || !open_one(decoder, link.decoder)) return false;
  open_for_writing(ledger, link.ledger);
  return static_cast<bool>(ledger);
}

void open_for_writing(File& file, const RuntimeFiles::File& wanted) {
  file.reset(sys(SYS_openat, AT_FDCWD, wanted.path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (FileId::of(file.get()) != id_of(wanted)) file.reset(-1);
}

void close_at_exec(const LaunchMessage& message) { set_flags(message, FD_CLOEXEC); }

ExecCheck exec_translator(const Settings& settings, const OpenRuntimeFiles& files,
                          const ProgramFile& file, const char* path, const char* const* arguments,
                          const char* const* environment, const ExecState& exec_state,
                          ExecScratch& scratch) {
  if (file.script_count != 0) {
    arguments = with_interpreters(file, path, arguments, scratch);
    if (arguments == nullptr) return untranslatable(NativeReason::no_memory, path);
  }
  LaunchMessage message{.ledger = describe(files.ledger),
                        .decoder = describe(files.decoder),
                        .regions = describe(files.regions),
                        .program = describe(file.program),
                        .loader = describe(file.loader),
                        .added_arguments = added_arguments(file),
                        .settings = settings,
                        .exec_state = exec_state};
  TextWriter{message.name} << base_name(path);
  TextWriter{message.path} << path;
  File pair[2];
  if (!prepare_descriptors(files.image, message, pair))
    return untranslatable(NativeReason::out_of_reach, path);

  for (const File& kept : pair) sys(SYS_fcntl, kept.get(), F_SETFD, 0);
  set_flags(message, 0);
  const long error = sys(SYS_execveat, pair[0].get(), "", arguments, environment, AT_EMPTY_PATH);
  close_at_exec(message);
  // Any other error concerns the translator's image, so the program may still run natively.
  const bool is_programs = error == -E2BIG || error == -EFAULT || error == -EAGAIN;
  return is_programs ? failure(error) : untranslatable(NativeReason::out_of_reach, path);
}

ExecCheck launch(const Settings& settings, const char* path, const char* const* arguments,
                 const char* const* environment) {
  ProgramFile file;
  const ExecCheck verdict = file.open(AT_FDCWD, path, 0);
  if (verdict.kind != ExecCheck::translatable) return verdict;
  OpenRuntimeFiles files;
  if (!files.open(settings.link)) return untranslatable(NativeReason::out_of_reach, path);
  ExecScratch scratch{};
  return exec_translator(settings, files, file, path, arguments, environment, {}, scratch);
}

}  // namespace perftally::translator
