#include "engines/soft/ledger_reader.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "engines/soft/atlas_reader.hpp"
#include "os/process_info.hpp"

namespace perftally::soft {
namespace {

using translator::Piece;

Piece::State state_of(const Piece& piece) { return Piece::state_of(piece.tag); }

/// The thread's id here, or 0.
pid_t our_id_of(const Piece& sheet) {
  return sheet.foreign_tid ? 0 : std::max(0, sheet.tid.load());
}

bool thread_is_gone(const Piece& sheet) {
  const pid_t id = our_id_of(sheet);
  return id != 0 && kill(id, 0) != 0 && errno == ESRCH;
}

void identify(ThreadTally& thread, const Piece& sheet, bool live) {
  thread.live = live;
  if (const pid_t id = sheet.tid; id > 0) thread.id = id;
  if (std::string name = text_in(sheet.name); !name.empty()) thread.name = std::move(name);
  if (const pid_t id = our_id_of(sheet); live && id != 0) {
    if (auto status = os::thread_status({}, id)) thread.name = std::move(status->name);
  }
}

}  // namespace

std::uint32_t LedgerReader::pieces_used() const {
  return std::min(file_.ledger().pieces_used.load(), file_.pieces());
}

/// Orders sheets by age, so that a thread gets its name from after its last exec. Sheets that
/// appear between two of our passes are in the order of their pieces: the lowest free one is taken.
std::uint64_t LedgerReader::rank_of(std::uint32_t sheet) {
  return ranks_.try_emplace(sheet, ++last_rank_).first->second;
}

/// Returns the sheet's table.
std::optional<std::uint32_t> LedgerReader::add_sheet(Reading& reading, std::uint32_t sheet,
                                                     bool live) {
  const Piece* pieces = file_.ledger().piece;
  const std::uint32_t table = pieces[sheet].table_piece;
  const bool has_table = table < file_.pieces() && state_of(pieces[table]) == Piece::table;
  const std::uint64_t serial = pieces[sheet].serial;
  const bool wanted = scope_ != Scope::first_thread || serial == 1;
  LedgerFile::SlotVisitor split;
  if (wanted && file_.by_function()) {
    split = [&](const LedgerFile::Slots& slots) {
      return add_passes(reading.passes, blocks_, file_, table, slots);
    };
  }
  const auto tally = has_table ? file_.add_up(sheet, table, split) : std::nullopt;
  if (!tally) {
    damaged_ = true;
    return std::nullopt;
  }
  if (wanted) reading.total.add(*tally);
  if (file_.ledger().only_in && sheet + 1 < file_.pieces()) {
    const auto outside = file_.add_up(sheet + 1, table, {});
    if (!outside) damaged_ = true;
    if (outside) reading.outside += outside->of[translator::instructions];
  }
  if (scope_ == Scope::each_thread) {
    ThreadTally& thread = reading.threads[serial];
    thread.tally.add(*tally);
    if (const std::uint64_t rank = rank_of(sheet); rank >= thread.newest_sheet) {
      thread.newest_sheet = rank;
      identify(thread, pieces[sheet], live);
    }
  }
  return table;
}

void LedgerReader::free_piece(std::uint32_t index) {
  Piece& piece = file_.ledger().piece[index];
  if (!file_.erase(index)) damaged_ = true;
  ranks_.erase(index);
  piece.tag = Piece::with(piece.tag, Piece::free);
}

void LedgerReader::fold(std::uint32_t sheet) {
  const auto table = add_sheet(folded_, sheet, false);
  free_piece(sheet);
  if (table && file_.ledger().piece[*table].users.fetch_sub(1) == 1) free_piece(*table);
}

void LedgerReader::reclaim(bool seek_killed) {
  const std::lock_guard lock{mutex_};
  for (std::uint32_t index = 0, used = pieces_used(); index < used; ++index) {
    const Piece& piece = file_.ledger().piece[index];
    const Piece::State state = state_of(piece);
    if (state == Piece::live_sheet && scope_ == Scope::each_thread) rank_of(index);
    if (state == Piece::ended_sheet ||
        (state == Piece::live_sheet && seek_killed && thread_is_gone(piece)))
      fold(index);
  }
}

Reading LedgerReader::read() {
  const std::lock_guard lock{mutex_};
  Reading reading = folded_;
  for (std::uint32_t index = 0, used = pieces_used(); index < used; ++index) {
    const Piece::State state = state_of(file_.ledger().piece[index]);
    if (state == Piece::live_sheet || state == Piece::ended_sheet)
      add_sheet(reading, index, state == Piece::live_sheet);
    if (state > Piece::ended_sheet) damaged_ = true;
  }
  if (file_.by_function() && !add_singles(reading.passes, reading.total, blocks_, file_))
    damaged_ = true;
  return reading;
}

}  // namespace perftally::soft
