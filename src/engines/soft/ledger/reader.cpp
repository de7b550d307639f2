#include "engines/soft/ledger/reader.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "engines/soft/ledger/address_map_reader.hpp"
#include "os/process_info.hpp"

namespace perftally::soft {
namespace {

using translator::Chunk;

Chunk::State state_of(const Chunk& chunk) { return Chunk::state_of(chunk.tag); }

/// The thread's id in the tool's PID namespace, or 0 if that is not known.
pid_t our_id_of(const Chunk& counter_page) {
  return counter_page.foreign_tid ? 0 : std::max(0, counter_page.tid.load());
}

bool thread_is_gone(const Chunk& counter_page) {
  const pid_t id = our_id_of(counter_page);
  return id != 0 && kill(id, 0) != 0 && errno == ESRCH;
}

void identify(ThreadTally& thread, const Chunk& counter_page, bool live) {
  thread.live = live;
  if (const pid_t id = counter_page.tid; id > 0) thread.id = id;
  if (std::string name = text_in(counter_page.name); !name.empty()) thread.name = std::move(name);
  if (const pid_t id = our_id_of(counter_page); live && id != 0) {
    if (auto status = os::thread_status({}, id)) thread.name = std::move(status->name);
  }
}

}  // namespace

std::uint32_t LedgerReader::chunks_used() const {
  return std::min(file_.ledger().chunks_used.load(), file_.chunks());
}

/// Orders counter pages by age, so that a thread gets the name it had after its last exec. Pages
/// that appear between two scans are ranked by chunk, as the lowest free chunk is always taken.
std::uint64_t LedgerReader::rank_of(std::uint32_t counter_page) {
  return ranks_.try_emplace(counter_page, ++last_rank_).first->second;
}

/// Returns the chunk that holds the page's weights, or nothing if the ledger is corrupt.
std::optional<std::uint32_t> LedgerReader::add_counter_page(LedgerTotals& reading,
                                                            std::uint32_t counter_page, bool live) {
  const Chunk* chunks = file_.ledger().chunk;
  const std::uint32_t table = chunks[counter_page].table_chunk;
  const bool has_table = table < file_.chunks() && state_of(chunks[table]) == Chunk::table;
  const std::uint64_t serial = chunks[counter_page].serial;
  const bool wanted = scope_ != Scope::first_thread || serial == 1;
  LedgerFile::RunVisitor split;
  if (wanted && file_.by_function()) {
    split = [&](const LedgerFile::CounterRun& slots) {
      return add_passes(reading.passes, blocks_, file_, table, slots);
    };
  }
  const auto tally = has_table ? file_.add_up(counter_page, table, split) : std::nullopt;
  if (!tally) {
    damaged_ = true;
    return std::nullopt;
  }
  if (wanted) reading.total.add(*tally);
  if (file_.ledger().only_in && counter_page + 1 < file_.chunks()) {
    const auto outside = file_.add_up(counter_page + 1, table, {});
    if (!outside) damaged_ = true;
    if (outside) reading.outside += outside->of[translator::instructions];
  }
  if (scope_ == Scope::each_thread) {
    ThreadTally& thread = reading.threads[serial];
    thread.tally.add(*tally);
    if (const std::uint64_t rank = rank_of(counter_page); rank >= thread.newest_counter_page) {
      thread.newest_counter_page = rank;
      identify(thread, chunks[counter_page], live);
    }
  }
  return table;
}

void LedgerReader::free_chunk(std::uint32_t index) {
  Chunk& chunk = file_.ledger().chunk[index];
  if (!file_.erase(index)) damaged_ = true;
  ranks_.erase(index);
  chunk.tag = Chunk::with(chunk.tag, Chunk::free);
}

void LedgerReader::collect(std::uint32_t counter_page) {
  const auto table = add_counter_page(ended_, counter_page, false);
  free_chunk(counter_page);
  if (table && file_.ledger().chunk[*table].users.fetch_sub(1) == 1) free_chunk(*table);
}

void LedgerReader::reclaim(bool find_killed) {
  const std::lock_guard lock{mutex_};
  for (std::uint32_t index = 0, used = chunks_used(); index < used; ++index) {
    Chunk& chunk = file_.ledger().chunk[index];
    std::uint64_t tag = chunk.tag;
    const Chunk::State state = Chunk::state_of(tag);
    if (state == Chunk::live_counter_page && scope_ == Scope::each_thread) rank_of(index);
    const bool has_ended =
        state == Chunk::ended_counter_page ||
        (state == Chunk::live_counter_page && find_killed && thread_is_gone(chunk));
    // A new thread may be reopening the page.
    if (has_ended && chunk.tag.compare_exchange_strong(tag, Chunk::with(tag, Chunk::claimed)))
      collect(index);
  }
}

LedgerTotals LedgerReader::read() {
  const std::lock_guard lock{mutex_};
  LedgerTotals reading = ended_;
  for (std::uint32_t index = 0, used = chunks_used(); index < used; ++index) {
    const Chunk::State state = state_of(file_.ledger().chunk[index]);
    if (state > Chunk::reopened_counter_page) {
      damaged_ = true;
    } else if (state >= Chunk::live_counter_page) {
      add_counter_page(reading, index, state == Chunk::live_counter_page);
    }
  }
  if (file_.by_function() && !add_singles(reading.passes, reading.total, blocks_, file_))
    damaged_ = true;
  return reading;
}

}  // namespace perftally::soft
