#include "translator/code_map.hpp"

#include <sys/mman.h>

#include "translator/line_reader.hpp"
#include "translator/memory.hpp"

namespace perftally::translator {

CodeArea CodeMap::known_area(Address address) const {
  CodeArea area{.range = {0, ~Address{0}}};
  area.executable = executable_.holds(address, area.range);
  area.changeable = writable_.holds(address, area.range) || shared_.holds(address, area.range);
  return area;
}

CodeArea CodeMap::area(Address address) {
  if (const CodeArea known = known_area(address); known.executable) return known;
  bool listed = false;
  // /proc/self/maps is empty once the first thread has ended.
  for_each_line("/proc/thread-self/maps", [&](const char* line) {
    listed = true;
    Range range{.start = take_number(line, 16)};
    range.end = take_number(++line, 16);
    if (range.contains(address) && line[3] == 'x') {
      note_protection(range, PROT_EXEC | (line[2] == 'w' ? PROT_WRITE : 0));
      if (line[4] == 's') shared_.add(range);
    }
    return range.end <= address;
  });
  if (!listed && readable(address, 1)) {
    note_protection({page_floor(address), page_floor(address) + page_size}, PROT_EXEC | PROT_WRITE);
  }
  return known_area(address);
}

void CodeMap::note_mapping(Range range, int protection, bool shared) {
  note_protection(range, protection);
  shared ? shared_.add(range) : shared_.remove(range);
}

void CodeMap::note_protection(Range range, int protection) {
  const bool executable = (protection & PROT_EXEC) != 0;
  executable ? executable_.add(range) : executable_.remove(range);
  executable && (protection & PROT_WRITE) != 0 ? writable_.add(range) : writable_.remove(range);
}

void CodeMap::forget_all() {
  executable_.clear();
  writable_.clear();
  shared_.clear();
}

CodeMap& code_map(const Locked& /*lock*/) {
  static constinit CodeMap map;
  return map;
}

}  // namespace perftally::translator
