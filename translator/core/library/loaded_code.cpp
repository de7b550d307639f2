#include "translator/core/library/loaded_code.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <string_view>

#include "translator/core/code_cache.hpp"
#include "translator/core/code_map.hpp"
#include "translator/support/mappings.hpp"

namespace perftally::translator {
namespace {

/// Native threads read this list without the lock. An entry whose `end` is 0 is free.
struct PublishedRange {
  std::atomic<Address> start;
  std::atomic<Address> end;

  [[nodiscard]] Range get() const { return {start, end}; }
};
constexpr std::size_t most_published = 2048;
PublishedRange* published;
std::atomic<std::size_t> published_count;

std::atomic<bool> survey_is_requested;

std::span<PublishedRange> published_ranges() {
  const std::size_t count = published_count;
  return {count != 0 ? published : nullptr, count};
}

bool is_published(Range range) {
  return std::ranges::any_of(published_ranges(), [range](const PublishedRange& one) {
    return one.start <= range.start && range.end <= one.end;
  });
}

/// Does nothing if the list is full. The code then keeps its checks.
void publish(Range range) {
  if (published == nullptr)
    published = pointer<PublishedRange>(reserve(most_published * sizeof *published));
  std::size_t index = 0;
  while (index < published_count && published[index].end != 0) ++index;
  if (index == most_published) return;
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
    if (is_text && inode != 0 && count < std::size(text)) text[count++] = mapping.range;
    if (is_text && std::string_view{mapping.name}.starts_with("[vdso]")) visit(mapping.range);
    if (mapping.is_writable && !mapping.is_executable)
      std::for_each_n(text, std::exchange(count, 0), visit);
    return true;
  });
}

/// A native thread looks at the list after each of its calls. So a range is safe to use only if we
/// have seen it in the mappings after it was published.
void find_loaded_code(RangeSet& found) {
  for (int round = 0; round < 2; ++round) {
    bool has_published = false;
    found.clear();
    for_each_loaded_range([&](Range range) {
      if (is_published(range)) return found.add(range);
      publish(range);
      has_published = true;
    });
    if (!has_published) break;
  }
  for (PublishedRange& one : published_ranges()) {
    if (!found.overlaps(one.get())) one.end = 0;
  }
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
}

}  // namespace perftally::translator
