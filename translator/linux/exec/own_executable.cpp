#include "translator/linux/exec/own_executable.hpp"

#include "translator/linux/exec/sandbox_files.hpp"
#include "translator/support/line_reader.hpp"

namespace perftally::translator {
namespace {

FileId own_file;
/// A link in /proc/self/map_files, which outlives the file's name. Following it needs privileges.
char path_by_mapping[64];
char path_by_descriptor[64];

/// readlinkat, but null-terminates `text`, and leaves it empty on failure.
template <std::size_t Size>
bool read_link(int directory, const char* link, char (&text)[Size]) {
  const long size = sys(SYS_readlinkat, directory, link, text, Size - 1);
  text[failed(size) ? 0 : size] = 0;
  return !failed(size);
}

bool names_translator(const char* text) {
  return after(text, "/memfd:perftally-translator ") != nullptr;
}

/// Sets `path` to `link`, with its last component ("exe") replaced by `name`.
void name_sibling(char (&path)[path_size], const char* link, const char* name) {
  TextWriter{path} << link;
  __builtin_memcpy(path + (base_name(path) - path), name, __builtin_strlen(name) + 1);
}

const char* skip_fields(const char* text, int count) {
  for (; count > 0; --count) {
    while (*text != ' ' && *text != 0) ++text;
    while (*text == ' ') ++text;
  }
  return text;
}

/// The `startcode` of /proc/PID/stat, which each translator sets to that of its program.
Address start_of_code(int directory, const char* stat_file) {
  Address start = 0;
  const auto parse = [&start](const char* line) {
    const char* after_name = line;
    for (; *line != 0; ++line) {
      if (*line == ')') after_name = line;
    }
    const char* field = skip_fields(after_name, 24);
    start = take_number(field, 10);
    return true;  // The name may have a newline in it.
  };
  for_each_line<1024>(stat_file, parse, directory);
  return start;
}

/// Fills in `found` from the mapping that holds the program's code.
bool find_by_mapping(ExecutableLink& found, int directory, const char* link) {
  constexpr std::size_t longest_suffix = 64;
  if (*link == 0 || __builtin_strlen(link) + longest_suffix > path_size) return false;
  name_sibling(found.path, link, "stat");
  const Address code = start_of_code(directory, found.path);
  Range range{};
  Word inode = 0;
  *found.text = 0;
  const auto parse = [&](const char* line) {
    range.start = take_number(line, 16);
    range.end = take_number(++line, 16);
    if (!range.contains(code)) return range.end <= code;
    line = skip_fields(line, 4);
    inode = take_number(line, 10);
    TextWriter{found.text} << skip_fields(line, 1);
    return false;
  };
  name_sibling(found.path, link, "maps");
  for_each_line<path_size + 128>(found.path, parse, directory);
  if (*found.text != '/' || names_translator(found.text) || inode == own_file.inode) return false;

  char mapping[longest_suffix];
  TextWriter{mapping} << "map_files/" << Hex{range.start} << "-" << Hex{range.end};
  name_sibling(found.path, link, mapping);
  if (FileId::at(AT_FDCWD, found.text).inode == inode) TextWriter{found.path} << found.text;
  return true;
}

flock lock_for(FileId program, short type) {
  constexpr Word most_offsets = Word{1} << 62;
  return {.l_type = type, .l_start = static_cast<off_t>(program.hash() % most_offsets), .l_len = 1};
}

}  // namespace

void note_own_executable(int descriptor, const char* path, Range mapping) {
  char link[64];
  TextWriter{link} << "/proc/self/fd/" << descriptor;
  if (!read_link(AT_FDCWD, link, process.executable)) TextWriter{process.executable} << path;
  own_file = FileId::of(descriptor);
  TextWriter{path_by_mapping} << "/proc/self/map_files/" << Hex{mapping.start} << "-"
                              << Hex{mapping.end};
}

bool is_translator(FileId file) { return file == id_of(process.settings.link.image); }

bool is_own_executable(FileId file) { return file == own_file; }

const char* path_of_own_executable(const Thread& thread) {
  if (FileId::at(AT_FDCWD, process.executable) == own_file) return process.executable;
  if (FileId::of(sandbox_program_file(thread)) != own_file) return path_by_mapping;
  char path[sizeof path_by_descriptor] = {};
  TextWriter{path} << "/proc/thread-self/fd/" << sandbox_program_file(thread);
  __builtin_memcpy(path_by_descriptor, path, sizeof path);  // Another thread may be reading it.
  return path_by_descriptor;
}

bool ExecutableLink::find(const Thread& thread, int directory, const char* link) {
  // An empty path names a link that was opened with O_PATH.
  if (*link != 0 && !same(base_name(link), "exe")) return false;
  if (!read_link(directory, link, text) || !names_translator(text)) return false;
  if (!same(link, "/proc/self/exe") && find_by_mapping(*this, directory, link)) return true;
  // The file may have been renamed or removed since the exec.
  if (!read_link(AT_FDCWD, path_by_mapping, text)) TextWriter{text} << process.executable;
  TextWriter{path} << path_of_own_executable(thread);
  return true;
}

void mark_as_running(int ledger, FileId program) {
  const flock lock = lock_for(program, F_RDLCK);
  sys(SYS_fcntl, ledger, F_OFD_SETLK, &lock);
}

bool is_running(const Thread& caller, const struct stat& file) {
  if (is_own_executable(FileId::of(file))) return true;
  if ((file.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)) == 0 || file.st_size == 0) return false;
  OpenRuntimeFiles files;
  flock lock = lock_for(FileId::of(file), F_WRLCK);
  return open_runtime_files(caller, files) &&
         sys(SYS_fcntl, files.ledger.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace perftally::translator
