#include "translator/tools/counting/ledger_writer.hpp"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <ctime>

#include "translator/core/dispatch.hpp"
#include "translator/support/line_reader.hpp"

namespace perftally::translator {
namespace {

constexpr std::uint32_t no_chunk = ~0U;

Address table_memory;
std::uint32_t table_chunk = no_chunk;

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
    const Word claimed = Chunk::with(tag + 0x100, Chunk::claimed);
    if (ledger().chunk[index].tag.compare_exchange_strong(tag, claimed)) return index;
  }
  return no_chunk;
}

/// Claims a chunk and maps `size` bytes from there at `place`.
std::uint32_t claim(Address place, Word size) {
  constexpr int most_waits = 100;
  constexpr timespec wait{.tv_nsec = 10'000'000};
  for (int waits = 0; !ledger().closed; ++waits) {
    const std::uint32_t index = try_claim();
    if (index != no_chunk && map_chunks(index, place, size)) return index;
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
  table_chunk = claim(table_memory, size);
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
  map_zeros(counters);
  if (process.settings.only_in) map_zeros(counters + to_outside);
}

void open_counter_page(const Locked& /*lock*/, Thread& thread) {
  const Address counters = address_of(thread.counters());
  const std::uint32_t index =
      table_chunk == no_chunk ? no_chunk : claim(counters, Ledger::chunk_size);
  if (index == no_chunk) {
    // Stop using the table: without this thread's counter page, it could be freed and reused.
    table_chunk = no_chunk;
    counter_page_of(thread) = {};
    return count_privately(thread);
  }
  const Address outside = counters + to_outside;
  if (process.settings.only_in && !map_chunks(index + 1, outside, Ledger::chunk_size)) {
    report_native(NativeReason::ledger_full, process.executable);
    map_zeros(outside);
  }
  Chunk& table = ledger().chunk[table_chunk];
  if (table.users++ == 0) advance(table, Chunk::table);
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
