// Sums the counts in a ledger, and frees the counter pages of threads that have ended.
#pragma once

#include <map>
#include <mutex>

#include "engines/soft/ledger/block_index.hpp"
#include "engines/soft/ledger/file.hpp"

namespace perftally::soft {

struct ThreadTally {
  pid_t id = 0;
  std::string name;
  bool live = false;
  translator::EventCounts tally{};
  std::uint64_t newest_counter_page = 0;  ///< rank_of() the page that `name` came from.
};

/// All that has been counted since the launch.
struct LedgerTotals {
  translator::EventCounts total{};
  std::map<std::uint64_t, ThreadTally> threads;  ///< By serial. Only for Scope::each_thread.
  BlockRunCounts passes;      ///< How often each block ran. Only when counting by function.
  std::uint64_t outside = 0;  ///< Instructions outside the function of --only-in.
};

/// Safe to use from several threads.
class LedgerReader {
 public:
  enum class Scope { total, each_thread, first_thread };

  LedgerReader(const LedgerFile& file, Scope scope) : file_(file), scope_(scope) {}

  /// Reads the totals. A running thread's count may include the rest of its current block, so a
  /// later total can be slightly lower.
  LedgerTotals read();
  /// Frees the counter pages of ended threads, and keeps their counts. A killed thread cannot mark
  /// its page as ended; `find_killed` looks for such threads too.
  void reclaim(bool find_killed);
  /// Whether the ledger was found corrupt, so that the counts are wrong.
  [[nodiscard]] bool damaged() const { return damaged_; }
  /// Calls `use`, under the lock, with the index that numbers the blocks of LedgerTotals::passes.
  void with_blocks(const std::function<void(const BlockIndex&)>& use) {
    const std::lock_guard lock{mutex_};
    use(blocks_);
  }

 private:
  [[nodiscard]] std::uint32_t chunks_used() const;
  std::optional<std::uint32_t> add_counter_page(LedgerTotals& reading, std::uint32_t counter_page,
                                                bool live);
  std::uint64_t rank_of(std::uint32_t counter_page);
  void collect(std::uint32_t counter_page);
  void free_chunk(std::uint32_t index);

  const LedgerFile& file_;
  Scope scope_;
  std::mutex mutex_;
  LedgerTotals ended_;  ///< The sum of the counter pages that have been freed.
  BlockIndex blocks_;
  std::map<std::uint32_t, std::uint64_t> ranks_;
  std::uint64_t last_rank_ = 0;
  std::atomic<bool> damaged_ = false;
};

}  // namespace perftally::soft
