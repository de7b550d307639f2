#include "translator/tools/counting/ledger_writer.hpp"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <algorithm>
#include <ctime>

#include "translator/core/dispatch.hpp"
#include "translator/support/line_reader.hpp"

namespace perftally::translator {
namespace {

constexpr std::uint32_t no_chunk = ~0U;

Address table_memory;
std::uint32_t table_chunk = no_chunk;
Word table_tag;  ///< The table's Chunk::tag, once a counter page uses it.
bool table_is_borrowed;

Ledger& ledger() { return *process.ledger; }

std::uint32_t claim_size() { return process.settings.by_function ? chunks_per_claim : 1; }

std::uint32_t try_claim() {
  const std::uint32_t step = claim_size();
  const std::uint32_t first = process.settings.by_function ? address_map_chunks : 0;
  for (std::uint32_t index = first; index + step <= process.settings.chunks; index += step) {
    Word tag = ledger().chunk[index].tag;
    if (Chunk::state_of(tag) != Chunk::free) continue;
    for (std::uint32_t used = ledger().chunks_used;
         used <= index && !ledger().chunks_used.compare_exchange_weak(used, index + 1);) {
    }
    const Word claimed = Chunk::with(tag + Chunk::one_claim, Chunk::claimed);
    if (ledger().chunk[index].tag.compare_exchange_strong(tag, claimed)) return index;
  }
  return no_chunk;
}

/// Claims a chunk, and calls `map` with its index.
std::uint32_t claim(auto map) {
  constexpr int most_waits = 100;
  constexpr timespec wait{.tv_nsec = 10'000'000};
  for (int waits = 0; !ledger().closed; ++waits) {
    const std::uint32_t index = try_claim();
    if (index != no_chunk && map(index)) return index;
    if (index != no_chunk || waits == most_waits) {
      report_native(NativeReason::ledger_full, process.executable);
      break;
    }
    wake_reader();
    sys(SYS_nanosleep, &wait, 0);
  }
  return no_chunk;
}

void map_zeros(Address place) {
  try_reserve(Ledger::chunk_size, PROT_READ | PROT_WRITE, place, MAP_FIXED);
}

Word advance(Chunk& chunk, Chunk::State state) {
  const Word tag = Chunk::with(chunk.tag, state);
  chunk.tag = tag;
  return tag;
}

/// Makes the thread count in the chunk `index`. A reused Thread often maps that chunk already.
bool map_counters(Thread& thread, std::uint32_t index) {
  if (thread.mapped_chunk == index + 1) return true;
  thread.mapped_chunk = 0;
  const Address counters = address_of(thread.counters());
  if (!map_chunks(index, counters, Ledger::chunk_size)) return false;
  const Address outside = counters + to_outside;
  if (process.settings.only_in && !map_chunks(index + 1, outside, Ledger::chunk_size)) {
    report_native(NativeReason::ledger_full, process.executable);
    map_zeros(outside);
    return true;
  }
  thread.mapped_chunk = index + 1;
  return true;
}

/// Gives a chunk that the caller has claimed or reopened to `thread`, and makes it live.
void assign_counter_page(std::uint32_t index, Thread& thread) {
  if (thread.ledger_serial == 0) thread.ledger_serial = ++ledger().last_serial;
  Chunk& counter_page = ledger().chunk[index];
  counter_page.table_chunk = table_chunk;
  counter_page.serial = thread.ledger_serial;
  counter_page.tid = thread.tid;
  counter_page.foreign_tid = process.in_foreign_namespace;
  __builtin_memcpy(counter_page.name, data_of(thread).name, sizeof counter_page.name);
  counter_page_of(thread) = {
      .open = true, .chunk = index, .tag = advance(counter_page, Chunk::live_counter_page)};
}

/// Takes an ended counter page of our table back, unless `stat` has begun to free it.
bool reopen(std::uint32_t index, Thread& thread) {
  Chunk& counter_page = ledger().chunk[index];
  Word tag = counter_page.tag;
  // `stat` may have to tell the first thread's counts from the rest.
  if (Chunk::state_of(tag) != Chunk::ended_counter_page ||
      counter_page.table_chunk != table_chunk || counter_page.serial == 1 ||
      !counter_page.tag.compare_exchange_strong(
          tag, Chunk::with(tag + Chunk::one_claim, Chunk::reopened_counter_page)))
    return false;
  if (!map_counters(thread, index)) {
    advance(counter_page, Chunk::ended_counter_page);
    return false;
  }
  --ledger().ended;  // There is no need to wake `stat` for this page.
  assign_counter_page(index, thread);
  return true;
}

/// Keeps `stat` from freeing the table that a forked child has inherited. False if it is too late.
bool hold_inherited_table() {
  Chunk& table = ledger().chunk[table_chunk];
  std::uint32_t users = table.users;
  do {
    if (users == 0 || table.tag != table_tag) return false;
  } while (!table.users.compare_exchange_weak(users, users + 1));
  if (table.tag == table_tag) return true;
  --table.users;  // The chunk has just become another process's table.
  return false;
}

bool threads_are_told_apart() {
  return process.settings.names_wanted || process.settings.emulates_pmu;
}

}  // namespace

/// mremap with an old size of 0 makes another view of a shared mapping, which may be longer.
bool map_chunks(std::uint32_t index, Address place, Word size) {
  const Word offset = Ledger::offset_of(index);
  const long view = sys(SYS_mremap, process.ledger, 0, offset + size, MREMAP_MAYMOVE);
  if (failed(view)) return false;
  const long moved = sys(SYS_mremap, static_cast<Address>(view) + offset, size, size,
                         MREMAP_MAYMOVE | MREMAP_FIXED, place);
  sys(SYS_munmap, view, failed(moved) ? offset + size : offset);
  return !failed(moved);
}

void start_table(const Locked& lock, const BlockEvents* block_events, std::uint32_t count) {
  if (!process.launched()) return;
  const Word size = claim_size() * Ledger::chunk_size;
  if (table_memory == 0) table_memory = reserve_apart(lock, size);
  table_is_borrowed = false;
  table_chunk =
      claim([size](std::uint32_t index) { return map_chunks(index, table_memory, size); });
  if (table_chunk == no_chunk) return;
  ledger().chunk[table_chunk].users = 0;
  __builtin_memcpy(pointer<void>(table_memory), block_events, count * sizeof(BlockEvents));
}

void publish_events(const Locked& /*lock*/, std::uint32_t slot, BlockEvents events) {
  if (table_chunk != no_chunk) pointer<BlockEvents>(table_memory)[slot] = events;
}

BlockDescriptions* published_block_descriptions(const Locked& /*lock*/) {
  return table_chunk == no_chunk ? nullptr
                                 : pointer<BlockDescriptions>(table_memory + Ledger::chunk_size);
}

void count_privately(Thread& thread) {
  const Address counters = address_of(thread.counters());
  thread.mapped_chunk = 0;
  map_zeros(counters);
  if (process.settings.only_in) map_zeros(counters + to_outside);
}

void open_counter_page(const Locked& /*lock*/, Thread& thread) {
  const auto map = [&thread](std::uint32_t index) { return map_counters(thread, index); };
  const std::uint32_t index = table_chunk == no_chunk ? no_chunk : claim(map);
  if (index == no_chunk) {
    // Stop using the table: without this thread's counter page, it could be freed and reused.
    table_chunk = no_chunk;
    counter_page_of(thread) = {};
    return count_privately(thread);
  }
  Chunk& table = ledger().chunk[table_chunk];
  if (table.users++ == 0) table_tag = advance(table, Chunk::table);
  assign_counter_page(index, thread);
}

void reuse_or_open_counter_page(const Locked& lock, Thread& thread) {
  if (table_chunk != no_chunk && !threads_are_told_apart()) {
    if (thread.mapped_chunk != 0 && reopen(thread.mapped_chunk - 1, thread)) return;
    const std::uint32_t used = std::min(ledger().chunks_used.load(), process.settings.chunks);
    for (std::uint32_t index = 0; index < used; ++index) {
      if (reopen(index, thread)) return;
    }
  }
  open_counter_page(lock, thread);
}

bool borrow_table(const Locked& lock, Thread& thread) {
  const std::uint32_t inherited = table_chunk;
  if (inherited == no_chunk || threads_are_told_apart() || process.settings.by_function ||
      !hold_inherited_table())
    return false;
  table_is_borrowed = true;
  reuse_or_open_counter_page(lock, thread);
  --ledger().chunk[inherited].users;
  return true;
}

bool has_borrowed_table() { return table_is_borrowed; }

void sign_counter_page(Thread& thread) {
  if (!counter_page_of(thread).open) return;
  sys(SYS_prctl, PR_GET_NAME, data_of(thread).name);
  Chunk& counter_page = ledger().chunk[counter_page_of(thread).chunk];
  __builtin_memcpy(counter_page.name, data_of(thread).name, sizeof counter_page.name);
  counter_page.foreign_tid = process.in_foreign_namespace;
  counter_page.tid = thread.tid;
}

void end_counter_page(CounterPage counter_page) {
  if (!counter_page.open) return;
  const Word ended = Chunk::with(counter_page.tag, Chunk::ended_counter_page);
  if (!ledger().chunk[counter_page.chunk].tag.compare_exchange_strong(counter_page.tag, ended))
    return;
  if (++ledger().ended % Ledger::ended_per_wake == 0) wake_reader();
}

void wake_reader() {
  ++ledger().ended;
  sys(SYS_futex, &ledger().ended, FUTEX_WAKE, 1);
}

void name_other_threads(const Thread& caller) {
  if (!process.launched() || !process.settings.names_wanted) return;
  for_each_thread(Locked{}, [&caller](Thread& thread) {
    if (&thread == &caller || !counter_page_of(thread).open) return;
    char path[64];
    TextWriter{path} << "/proc/self/task/" << thread.tid << "/comm";
    for_each_line(path, [&thread](const char* name) {
      TextWriter{ledger().chunk[counter_page_of(thread).chunk].name} << name;
      return false;
    });
  });
}

}  // namespace perftally::translator
