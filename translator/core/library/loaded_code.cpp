#include "translator/core/library/loaded_code.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <string_view>

#include "translator/core/code_cache.hpp"
#include "translator/core/code_map.hpp"
#include "translator/linux/files.hpp"
#include "translator/support/mappings.hpp"

namespace perftally::translator {
namespace {

/// Native threads read this list without the lock. An entry whose `end` is 0 is free.
struct PublishedRange {
  std::atomic<Address> start;
  std::atomic<Address> end;
  std::atomic<Word> inode;  ///< No device: on some file systems, stat names another one.
  bool is_searched;         ///< See search_new_code(). Needs the lock.

  [[nodiscard]] Range get() const { return {start, end}; }
};
constexpr std::size_t most_published = 2048;
PublishedRange* published;
std::atomic<std::size_t> published_count;

std::atomic<bool> survey_is_requested;
std::atomic<bool> is_distrusted;
std::atomic<Word> proc_device;
Word descriptors_seen;

std::span<PublishedRange> published_ranges() {
  const std::size_t count = published_count;
  return {count != 0 ? published : nullptr, count};
}

bool is_published(Range range, Word inode) {
  return std::ranges::any_of(published_ranges(), [=](const PublishedRange& one) {
    return one.start <= range.start && range.end <= one.end && one.inode == inode;
  });
}

bool is_loaded_file(Word inode) {
  return inode != 0 && std::ranges::any_of(published_ranges(), [inode](const PublishedRange& one) {
           return one.inode == inode && one.end != 0;
         });
}

bool has_writable_file() {
  proc_device = FileId::at(AT_FDCWD, "/proc/self").device;
  bool found = false;
  descriptors_seen = 0;
  for_each_descriptor([&found](int descriptor) {
    ++descriptors_seen;
    found = found || (may_hold_loaded_code(status_of(descriptor)) &&
                      (sys(SYS_fcntl, descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY);
  });
  return found;
}

/// Does nothing if the list is full. The code then keeps its checks.
void publish(Range range, Word inode) {
  if (published == nullptr)
    published = pointer<PublishedRange>(reserve(most_published * sizeof *published));
  std::size_t index = 0;
  while (index < published_count && published[index].end != 0) ++index;
  if (index == most_published) return;
  published[index].is_searched = false;
  published[index].inode = inode;
  published[index].start = range.start;
  published[index].end = range.end;
  if (index == published_count) ++published_count;
}

/// A loader maps a file's data after its text. That tells its text from code that a program
/// generates in a file, and may write again at any time.
template <class Visitor>
void for_each_loaded_range(Visitor visit) {
  Range text[16];
  std::size_t count = 0;
  Word inode = 0;
  for_each_mapping([&](const Mapping& mapping) {
    if (std::exchange(inode, mapping.inode) != inode || mapping.is_shared) count = 0;
    const bool is_text = mapping.is_executable && !mapping.is_writable && !mapping.is_shared;
    if (is_text && count != 0 && text[count - 1].end == mapping.range.start)
      text[count - 1].end = mapping.range.end;
    else if (is_text && inode != 0 && count < std::size(text))
      text[count++] = mapping.range;
    if (is_text && std::string_view{mapping.name}.starts_with("[vdso]")) visit(mapping.range, 0);
    if (mapping.is_shared && mapping.is_writable && is_loaded_file(inode)) is_distrusted = true;
    if (mapping.is_writable && !mapping.is_executable)
      std::for_each_n(text, std::exchange(count, 0), [&](Range range) { visit(range, inode); });
    return true;
  });
}

/// A native thread looks at the list after each of its calls. So a range is safe to use only if we
/// have seen it in the mappings after it was published.
void find_loaded_code(RangeSet& found) {
  for (int round = 0; round < 2 && !is_distrusted; ++round) {
    bool has_published = false;
    found.clear();
    for_each_loaded_range([&](Range range, Word inode) {
      if (is_published(range, inode)) return found.add(range);
      publish(range, inode);
      has_published = true;
    });
    if (!has_published) break;
    if (has_writable_file()) is_distrusted = true;
  }
  if (is_distrusted) found.clear();
  for (PublishedRange& one : published_ranges()) {
    if (!found.overlaps(one.get())) one.end = 0;
  }
}

/// A thread in the middle of a dropped trace could yet go on into code that is about to change.
void lead_threads_out(const Locked& lock) {
  bool any = false;
  for_each_thread(lock, [&any](const Thread& thread) { any = any || thread.in_cache; });
  if (any) flush_code_cache(lock);
}

}  // namespace

void survey_loaded_code(const Locked& lock) {
  static constinit RangeSet found;
  survey_is_requested = false;
  find_loaded_code(found);
  CodeMap& map = code_map(lock);
  for (Address start = 0; start != ~Address{0};) {
    CodeArea area = map.known_area(start);
    if (!found.holds(start, area.range) && area.executable && !area.changeable)
      code_cache(lock).drop(lock, {start, area.range.end});
    start = area.range.end;
  }
  map.forget_all();
  for (Address start = 0; start != ~Address{0};) {
    Range range{0, ~Address{0}};
    if (found.holds(start, range)) {
      map.note_protection(range, PROT_EXEC);
      map.note_watched(range);
    }
    start = range.end;
  }
}

OwnCalls search_new_code(const Locked& lock) {
  OwnCalls found{};
  for (PublishedRange& one : published_ranges()) {
    const Range text = one.get();
    if (text.end == 0 || std::exchange(one.is_searched, true) || one.inode == 0) continue;
    if (text.contains(process.libc_code) || text.contains(process.loader_code) ||
        text.overlaps(own_image()) || !readable(text.end - 1, 1))
      continue;
    const OwnCalls calls = own_calls_in(lock, text);
    found = {found.sets_handlers || calls.sets_handlers, found.changes_code || calls.changes_code};
  }
  return found;
}

void request_survey() {
  // Testing first keeps the cache line shared between threads that have regions.
  if (!survey_is_requested) survey_is_requested = true;
}

void survey_before_translating(const Locked& lock, Address pc) {
  if (!survey_is_requested) return;
  const CodeArea area = code_map(lock).known_area(pc);
  if (!area.executable || area.changeable) survey_loaded_code(lock);
}

bool may_overlap_loaded_code(Range range) {
  return std::ranges::any_of(
      published_ranges(), [range](const PublishedRange& one) { return one.get().overlaps(range); });
}

void forget_loaded_code(const Locked& lock, Range range) {
  if (!code_map(lock).has_watched(range)) return;
  code_cache(lock).drop(lock, range);
  code_map(lock).forget(range);
  request_survey();
  lead_threads_out(lock);
}

void distrust_loaded_code(const Locked& lock) {
  is_distrusted = true;
  survey_loaded_code(lock);
  lead_threads_out(lock);
}

bool is_loaded_code_trusted() { return !is_distrusted; }

bool may_hold_loaded_code(const struct stat& file) {
  // Few files in /proc but `mem` have this mode.
  const bool may_be_memory = file.st_dev == proc_device && file.st_mode == (S_IFREG | 0600);
  return !is_distrusted && S_ISREG(file.st_mode) && (may_be_memory || is_loaded_file(file.st_ino));
}

Word look_for_writable_files(const Locked& lock) {
  if (is_distrusted) return 0;
  if (has_writable_file()) distrust_loaded_code(lock);
  return descriptors_seen;
}

}  // namespace perftally::translator
