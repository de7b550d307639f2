#include "translator/ledger_writer.hpp"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <ctime>

#include "translator/line_reader.hpp"
#include "translator/memory.hpp"

namespace perftally::translator {
namespace {

constexpr std::uint32_t no_piece = ~0U;

Address table_memory;
std::uint32_t table_piece = no_piece;

Ledger& ledger() { return *process.ledger; }

std::uint32_t claim_size() { return process.atlas != nullptr ? pieces_per_claim : 1; }

/// mremap with an old size of 0 makes another view of a shared mapping, which may be longer.
bool map_pieces(std::uint32_t index, Address place, Word size) {
  const Word offset = Ledger::offset_of(index);
  const long view = sys(SYS_mremap, process.ledger, 0, offset + size, MREMAP_MAYMOVE);
  if (failed(view)) return false;
  const long moved = sys(SYS_mremap, static_cast<Address>(view) + offset, size, size,
                         MREMAP_MAYMOVE | MREMAP_FIXED, place);
  sys(SYS_munmap, view, failed(moved) ? offset + size : offset);
  return !failed(moved);
}

std::uint32_t try_claim() {
  const std::uint32_t step = claim_size();
  const std::uint32_t first = process.atlas != nullptr ? atlas_pieces : 0;
  for (std::uint32_t index = first; index + step <= process.settings.pieces; index += step) {
    Word tag = ledger().piece[index].tag;
    if (Piece::state_of(tag) != Piece::free) continue;
    for (std::uint32_t used = ledger().pieces_used;
         used <= index && !ledger().pieces_used.compare_exchange_weak(used, index + 1);) {
    }
    const Word claimed = Piece::with(tag + 0x100, Piece::claimed);
    if (ledger().piece[index].tag.compare_exchange_strong(tag, claimed)) return index;
  }
  return no_piece;
}

/// Claims a piece and maps `size` bytes from there at `place`.
std::uint32_t claim(Address place, Word size) {
  constexpr int most_waits = 100;
  constexpr timespec wait{.tv_nsec = 10'000'000};
  for (int waits = 0; !ledger().closed; ++waits) {
    const std::uint32_t index = try_claim();
    if (index != no_piece && map_pieces(index, place, size)) return index;
    if (index != no_piece || waits == most_waits) {
      note_escape(Escape::ledger_full, process.executable);
      break;
    }
    wake_reader();
    sys(SYS_nanosleep, &wait, 0);
  }
  return no_piece;
}

void map_zeros(Address place) {
  try_reserve(Ledger::piece_size, PROT_READ | PROT_WRITE, place, MAP_FIXED);
}

Word advance(Piece& piece, Piece::State state) {
  const Word tag = Piece::with(piece.tag, state);
  piece.tag = tag;
  return tag;
}

}  // namespace

void map_ledger(int descriptor) {
  pad_image();
  const Address start = map_file_apart(descriptor, sizeof(Ledger));
  if (start == 0) give_up_for_memory();
  process.ledger = pointer<Ledger>(start);
  process.only_in = process.settings.only_in;
  process.models = process.settings.models;
  process.geometry = process.settings.geometry;
  if (!process.settings.by_function) return;
  constexpr Word size = page_ceiling(sizeof(Atlas));
  process.atlas = pointer<Atlas>(reserve_apart(Locked{}, size));
  if (!map_pieces(0, address_of(process.atlas), size)) give_up_for_memory();
}

void start_table(const Locked& lock, const Weight* weights, std::uint32_t count) {
  if (!process.launched()) return;
  const Word size = claim_size() * Ledger::piece_size;
  if (table_memory == 0) table_memory = reserve_apart(lock, size);
  table_piece = claim(table_memory, size);
  if (table_piece == no_piece) return;
  ledger().piece[table_piece].users = 0;
  __builtin_memcpy(pointer<void>(table_memory), weights, count * sizeof(Weight));
}

void publish_weight(const Locked& /*lock*/, std::uint32_t slot, Weight weight) {
  if (table_piece != no_piece) pointer<Weight>(table_memory)[slot] = weight;
}

Outlines* published_outlines(const Locked& /*lock*/) {
  return table_piece == no_piece ? nullptr : pointer<Outlines>(table_memory + Ledger::piece_size);
}

void count_privately(Thread& thread) {
  const Address counters = address_of(thread.counters());
  map_zeros(counters);
  if (process.only_in) map_zeros(counters + Thread::to_outside);
}

void open_sheet(const Locked& /*lock*/, Thread& thread) {
  const Address counters = address_of(thread.counters());
  const std::uint32_t index =
      table_piece == no_piece ? no_piece : claim(counters, Ledger::piece_size);
  if (index == no_piece) {
    // The table could now be freed while this thread lives, and be given to someone else.
    table_piece = no_piece;
    thread.sheet = {};
    return count_privately(thread);
  }
  const Address outside = counters + Thread::to_outside;
  if (process.only_in && !map_pieces(index + 1, outside, Ledger::piece_size)) {
    note_escape(Escape::ledger_full, process.executable);
    map_zeros(outside);
  }
  Piece& table = ledger().piece[table_piece];
  if (table.users++ == 0) advance(table, Piece::table);
  if (thread.ledger_serial == 0) thread.ledger_serial = ++ledger().last_serial;
  Piece& sheet = ledger().piece[index];
  sheet.table_piece = table_piece;
  sheet.serial = thread.ledger_serial;
  sheet.tid = thread.tid;
  sheet.foreign_tid = process.in_foreign_namespace;
  __builtin_memcpy(sheet.name, thread.name, sizeof sheet.name);
  thread.sheet = {.open = true, .piece = index, .tag = advance(sheet, Piece::live_sheet)};
}

void sign_sheet(Thread& thread) {
  if (!thread.sheet.open) return;
  sys(SYS_prctl, PR_GET_NAME, thread.name);
  Piece& sheet = ledger().piece[thread.sheet.piece];
  __builtin_memcpy(sheet.name, thread.name, sizeof sheet.name);
  sheet.foreign_tid = process.in_foreign_namespace;
  sheet.tid = thread.tid;
}

void end_sheet(Sheet sheet) {
  if (!sheet.open) return;
  const Word ended = Piece::with(sheet.tag, Piece::ended_sheet);
  if (!ledger().piece[sheet.piece].tag.compare_exchange_strong(sheet.tag, ended)) return;
  if (++ledger().ended % Ledger::ended_per_wake == 0) wake_reader();
}

void abandon_sheet(const Locked& /*lock*/, Thread& thread) {
  if (!thread.sheet.open) return;
  count_privately(thread);
  end_sheet(thread.sheet);
  thread.sheet = {};
}

void wake_reader() {
  ++ledger().ended;
  sys(SYS_futex, &ledger().ended, FUTEX_WAKE, 1);
}

void name_other_threads(const Thread& caller) {
  if (!process.launched() || !process.settings.names_wanted) return;
  for_each_thread(Locked{}, [&caller](const Thread& thread) {
    if (&thread == &caller || !thread.sheet.open) return;
    char path[64];
    TextWriter{path} << "/proc/self/task/" << thread.tid << "/comm";
    for_each_line(path, [&thread](const char* name) {
      TextWriter{ledger().piece[thread.sheet.piece].name} << name;
      return false;
    });
  });
}

std::atomic<std::int32_t>* note_escape(Escape why, const char* program) {
  if (!process.launched()) return nullptr;
  Ledger::Escapes& escapes = ledger().escapes[static_cast<std::size_t>(why)];
  if (escapes.count++ == 0) TextWriter{escapes.program} << program;
  return &escapes.count;
}

void take_back_escape(Thread& thread) {
  if (thread.pending_escape == nullptr) return;
  --*thread.pending_escape;
  thread.pending_escape = nullptr;
}

}  // namespace perftally::translator
