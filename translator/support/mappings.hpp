// Reads the process's list of mappings.
#pragma once

#include "translator/support/line_reader.hpp"
#include "translator/support/range_set.hpp"
#include "translator/support/text.hpp"

namespace perftally::translator {

struct Mapping {
  Range range;
  bool is_writable;
  bool is_executable;
  bool is_shared;
  Word offset;
  Word inode;        ///< 0 for anonymous memory.
  const char* name;  ///< Its first few characters. Valid only during the visit.
};

/// Calls `visit` with each mapping, lowest first, until it returns false.
template <class Visitor>
void for_each_mapping(Visitor visit) {
  // /proc/self/maps is empty once the first thread has ended.
  for_each_line<96>("/proc/thread-self/maps", [&](const char* line) {
    Mapping mapping{.range = {.start = take_number(line, 16)}};
    mapping.range.end = take_number(++line, 16);
    mapping.is_writable = line[2] == 'w';
    mapping.is_executable = line[3] == 'x';
    mapping.is_shared = line[4] == 's';
    mapping.offset = take_number(line += 6, 16);
    take_number(++line, 16);  // The device's major and minor numbers.
    take_number(++line, 16);
    mapping.inode = take_number(++line, 10);
    while (*line == ' ') ++line;
    mapping.name = line;
    return visit(mapping);
  });
}

}  // namespace perftally::translator
