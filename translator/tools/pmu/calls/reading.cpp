#include "translator/tools/pmu/calls/calls.hpp"

#include <sys/uio.h>

#include <cerrno>

#include "translator/support/memory.hpp"

namespace perftally::translator::pmu {
namespace {

/// The buffer for a read, used under the process's lock. The kernel limits a group to this size.
Word words[(16 << 10) / sizeof(Word)];

/// Updates the values that a read of `event` gives. False if any would be stale or incomplete.
bool can_give_values(LockedTable& locked, const OpenEvent& event) {
  const auto is_read = [&](const OpenEvent& one) {
    return one.id != 0 && one.emulated() &&
           (event.reads_group() ? one.leader == event.leader : &one == &event);
  };
  if (!locked.update([&](const Counter& counter) { return is_read(event_of(counter)); }))
    return false;
  for (OpenEvent& one : table->events) {
    if (!is_read(one) || !has_missed_work(locked, one)) continue;
    remark_once(Remark::missed_work, one.failed_to_read);
    return false;
  }
  return true;
}

/// `entry` is one event's part of a read: its value first, and its lost samples last if requested.
void correct(const LockedTable& locked, const OpenEvent& event, Word format, Word* entry,
             std::size_t size) {
  entry[0] = value_of(locked, event);
  if ((format & PERF_FORMAT_LOST) != 0) entry[size - 1] += event.sampling.losses;
}

/// Puts our values in, and takes out the ids unless they were asked for. Returns the new size.
std::size_t correct_group(const LockedTable& locked, Word format, std::size_t size) {
  const auto has = [format](Word flag) -> std::size_t { return (format & flag) != 0 ? 1 : 0; };
  const std::size_t header =
      1 + has(PERF_FORMAT_TOTAL_TIME_ENABLED) + has(PERF_FORMAT_TOTAL_TIME_RUNNING);
  const std::size_t entry = (size - header) / words[0];
  std::size_t to = header;
  for (std::size_t from = header; from + entry <= size; from += entry) {
    const OpenEvent* member = event_with(locked, words[from + 1]);
    if (member != nullptr && member->emulated())
      correct(locked, *member, format, words + from, entry);
    for (std::size_t field = 0; field < entry; ++field) {
      if (field != 1 || has(PERF_FORMAT_ID) != 0) words[to++] = words[from + field];
    }
  }
  return to;
}

}  // namespace

long read_event(LockedTable& locked, const OpenEvent& event, int descriptor, Address buffer,
                Word size) {
  if (!event.reads_group() && !event.emulated()) return sys(SYS_read, descriptor, buffer, size);
  const long got = sys(SYS_read, descriptor, words, sizeof words);
  if (got <= 0) return got;
  std::size_t count = static_cast<std::size_t>(got) / sizeof(Word);
  if (!can_give_values(locked, event)) return -EIO;
  if (event.reads_group()) {
    count = correct_group(locked, event.attributes.read_format, count);
  } else {
    // Only the number of lost samples can follow the id.
    if ((event.attributes.read_format & PERF_FORMAT_ID) == 0) {
      --count;
      if ((event.attributes.read_format & PERF_FORMAT_LOST) != 0) words[count - 1] = words[count];
    }
    correct(locked, event, event.attributes.read_format, words, count);
  }
  const std::size_t bytes = count * sizeof(Word);
  if (size < bytes) return -ENOSPC;
  if (!writable(buffer, bytes)) return -EFAULT;
  __builtin_memcpy(pointer<void>(buffer), words, bytes);
  return static_cast<long>(bytes);
}

long read_event_into_each(LockedTable& locked, const OpenEvent& event, int descriptor,
                          Address buffers, Word count) {
  if (count > UIO_MAXIOV) return -EINVAL;
  if (count != 0 && !readable(buffers, count * sizeof(iovec))) return -EFAULT;
  long total = 0;
  for (Word index = 0; index < count; ++index) {
    const iovec part = pointer<iovec>(buffers)[index];
    if (part.iov_len == 0) continue;
    const long got = read_event(locked, event, descriptor, address_of(part.iov_base), part.iov_len);
    if (got < 0) return total != 0 ? total : got;
    total += got;
    if (static_cast<std::size_t>(got) != part.iov_len) break;
  }
  return total;
}

}  // namespace perftally::translator::pmu
