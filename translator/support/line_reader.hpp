// Reads a file of /proc line by line.
#pragma once

#include <fcntl.h>

#include "translator/support/system.hpp"

namespace perftally::translator {

/// Calls `visit` with each line, cut to `Longest` bytes, until it returns false.
template <std::size_t Longest = 64, class Visitor>
void for_each_line(const char* path, Visitor visit, int directory = AT_FDCWD) {
  const File file{sys(SYS_openat, directory, path, O_RDONLY | O_CLOEXEC)};
  if (!file) return;
  char chunk[2048] = {};
  char line[Longest];
  std::size_t length = 0;
  for (long size = 0; (size = sys(SYS_read, file.get(), chunk, sizeof chunk)) > 0;) {
    for (long index = 0; index < size; ++index) {
      if (chunk[index] == '\n') {
        line[length] = 0;
        length = 0;
        if (!visit(static_cast<const char*>(line))) return;
      } else if (length + 1 < sizeof line) {
        line[length++] = chunk[index];
      }
    }
  }
}

}  // namespace perftally::translator
