#include "translator/core/code_map.hpp"

#include <sys/mman.h>

#include "translator/support/mappings.hpp"
#include "translator/support/memory.hpp"

namespace perftally::translator {

CodeArea CodeMap::known_area(Address address) const {
  CodeArea area{.range = {0, ~Address{0}}};
  area.executable = executable_.holds(address, area.range);
  area.changeable = writable_.holds(address, area.range) || shared_.holds(address, area.range);
  if (checked_ != Checked::none && !area.changeable)
    area.changeable = checked_ == Checked::all || !watched_.holds(address, area.range);
  return area;
}

CodeArea CodeMap::area(Address address) {
  CodeArea area = known_area(address);
  if (!area.executable) {
    ask_kernel(address);
    area = known_area(address);
  }
  if (area.executable && !area.changeable && !watched_.overlaps({address, address + 1}))
    has_had_unwatched_code_ = true;
  return area;
}

void CodeMap::ask_kernel(Address address) {
  bool listed = false;
  for_each_mapping([&](const Mapping& mapping) {
    listed = true;
    if (mapping.range.contains(address) && mapping.is_executable) {
      note_protection(mapping.range, PROT_EXEC | (mapping.is_writable ? PROT_WRITE : 0));
      if (mapping.is_shared) shared_.add(mapping.range);
    }
    return mapping.range.end <= address;
  });
  if (!listed && readable(address, 1)) {
    const Range page{page_floor(address), page_floor(address) + page_size};
    note_protection(page, PROT_EXEC | PROT_WRITE);
    shared_.add(page);  // The protection is only a guess, so the page must never be frozen.
  }
}

bool CodeMap::changes_only_by_stores(Address address) const {
  const Range byte{address, address + 1};
  return checked_ == Checked::none && writable_.overlaps(byte) && !shared_.overlaps(byte) &&
         !watched_.overlaps(byte);
}

void CodeMap::note_frozen(Range range) {
  frozen_.add(range);
  writable_.remove(range);
}

void CodeMap::note_thawed(Range range) {
  note_protection(range, PROT_EXEC | PROT_WRITE);
  frozen_.remove(range);
}

void CodeMap::note_mapping(Range range, int protection, bool shared) {
  note_protection(range, protection);
  shared ? shared_.add(range) : shared_.remove(range);
  watched_.remove(range);
}

void CodeMap::note_shared(Range range) {
  shared_.add(range);
  watched_.remove(range);
}

bool CodeMap::check_more(Checked checked) {
  if (checked <= checked_) return false;
  checked_ = checked;
  return checked == Checked::all || has_had_unwatched_code_;
}

void CodeMap::repair() {
  if (!executable_.is_torn() && !writable_.is_torn() && !shared_.is_torn() && !watched_.is_torn())
    return;
  forget_all();
  checked_ = Checked::all;
}

void CodeMap::note_protection(Range range, int protection) {
  const bool executable = (protection & PROT_EXEC) != 0;
  if (executable) executable_.reserve();
  if (executable && (protection & PROT_WRITE) != 0) writable_.reserve();
  executable ? executable_.add(range) : executable_.remove(range);
  executable && (protection & PROT_WRITE) != 0 ? writable_.add(range) : writable_.remove(range);
}

void CodeMap::forget_all() {
  executable_.clear();
  writable_.clear();
  shared_.clear();
  watched_.clear();
}

CodeMap& code_map(const Locked& /*lock*/) {
  static constinit CodeMap map;
  return map;
}

}  // namespace perftally::translator
