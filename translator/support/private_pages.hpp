// Finds the pages that the process no longer shares with a file. A write through ptrace or /proc
// makes such a page.
#pragma once

#include <fcntl.h>

#include <iterator>

#include "translator/support/system.hpp"

namespace perftally::translator {

class PrivatePages {
 public:
  /// True also if the kernel does not say.
  bool may_hold(Address address) {
    const Word page = address / page_size;
    Group& group = groups_[page / group_size % std::size(groups_)];
    if (group.end != page / group_size + 1) group = read_group(page / group_size);
    return (group.private_pages >> page % group_size & 1) != 0;
  }

 private:
  static constexpr unsigned group_size = 64;
  struct Group {
    Word end;  ///< The group's number plus one, so that 0 means none.
    Word private_pages;
  };

  [[nodiscard]] Group read_group(Word number) const {
    constexpr Word present_or_swapped = Word{3} << 62;
    constexpr Word of_file = Word{1} << 61;
    Word entries[group_size] = {};
    if (sys(SYS_pread64, pagemap_.get(), entries, sizeof entries, number * sizeof entries) !=
        sizeof entries)
      return {number + 1, ~Word{0}};
    Group group{number + 1, 0};
    for (unsigned index = 0; index < group_size; ++index) {
      if ((entries[index] & present_or_swapped) != 0 && (entries[index] & of_file) == 0)
        group.private_pages |= Word{1} << index;
    }
    return group;
  }

  File pagemap_{sys(SYS_openat, AT_FDCWD, "/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC)};
  Group groups_[128] = {};
};

}  // namespace perftally::translator
