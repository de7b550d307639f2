// How the tool reads a ledger, with the test in the translator's place.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include "engines/soft/ledger/accumulator.hpp"
#include "engines/soft/task/run_counter.hpp"
#include "engines/soft/task/run_notes.hpp"

namespace perftally::soft {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using translator::Chunk;
using translator::instructions;

class SoftLedger : public ::testing::Test {
 protected:
  template <class Value>
  void put(std::uint32_t chunk, std::uint32_t slot, const Value& value) {
    const auto at = static_cast<off_t>(translator::Ledger::offset_of(chunk) + slot * sizeof value);
    ASSERT_EQ(pwrite(fd.get(), &value, sizeof value, at), sizeof value);
  }
  /// Chunk 0 is the table of the counter pages after it, each of which is worth 3 x 10 + 5 x 1.
  void add_counter_pages(std::initializer_list<Chunk::State> states) {
    constexpr std::uint32_t last_slot = translator::slot_count - 1;
    put(0, translator::event_count, translator::BlockEvents{{3}});
    put(0, last_slot, translator::BlockEvents{{5}});
    ledger.chunk[0].tag = Chunk::table;
    ledger.chunks_used = 1;
    for (const Chunk::State state : states) {
      const std::uint32_t counter_page = ledger.chunks_used++;
      put(counter_page, translator::event_count, std::uint64_t{10});
      put(counter_page, last_slot, std::uint64_t{1});
      ledger.chunk[counter_page].tag = state;
      ++ledger.chunk[0].users;
    }
  }
  [[nodiscard]] blkcnt_t blocks() const {
    struct stat status {};
    fstat(fd.get(), &status);
    return status.st_blocks;
  }

  LedgerFile file = LedgerFile::create().value();
  translator::Ledger& ledger = file.ledger();
  os::Descriptor fd{open(ledger.link.ledger.path, O_RDWR | O_CLOEXEC)};
  LedgerReader reader{file, LedgerReader::Scope::total};
};

TEST_F(SoftLedger, FreesEndedCounterPagesAndThenTheirTable) {
  const blkcnt_t empty = blocks();
  add_counter_pages({Chunk::ended_counter_page, Chunk::live_counter_page});
  const blkcnt_t full = blocks();
  EXPECT_EQ(reader.read().total.of[instructions], 70);
  EXPECT_EQ(blocks(), full) << "reading filled a hole";

  reader.reclaim(true);
  EXPECT_EQ(ledger.chunk[1].tag, Chunk::free);
  EXPECT_EQ(ledger.chunk[2].tag, Chunk::live_counter_page) << "its thread has not started";

  ledger.chunk[2].tid = std::numeric_limits<pid_t>::max();
  reader.reclaim(true);
  EXPECT_EQ(ledger.chunk[0].tag, Chunk::free);
  EXPECT_EQ(blocks(), empty);
  EXPECT_EQ(reader.read().total.of[instructions], 70);
  EXPECT_FALSE(reader.damaged());
}

TEST_F(SoftLedger, AReopenedCounterPageCountsAndIsNotTakenForAKilledThreads) {
  add_counter_pages({Chunk::reopened_counter_page});
  ledger.chunk[1].tid = std::numeric_limits<pid_t>::max();
  reader.reclaim(true);
  EXPECT_EQ(ledger.chunk[1].tag, Chunk::reopened_counter_page);
  EXPECT_EQ(reader.read().total.of[instructions], 35);
  EXPECT_FALSE(reader.damaged());
}

TEST_F(SoftLedger, AThreadHasTheNameOfItsNewestCounterPage) {
  LedgerReader by_thread{file, LedgerReader::Scope::each_thread};
  add_counter_pages({Chunk::ended_counter_page, Chunk::live_counter_page});
  ledger.chunk[2].serial = 7;
  std::ranges::copy("before", ledger.chunk[2].name);
  by_thread.reclaim(false);

  ledger.chunk[1].serial = 7;
  std::ranges::copy("after", ledger.chunk[1].name);
  ++ledger.chunk[0].users;
  ledger.chunk[1].tag = ledger.chunk[2].tag = Chunk::ended_counter_page;
  by_thread.reclaim(false);
  EXPECT_EQ(by_thread.read().threads.at(7).name, "after");
}

TEST_F(SoftLedger, NonsenseIsAnErrorAndNotACount) {
  add_counter_pages({Chunk::live_counter_page});
  ledger.chunks_used = ledger.chunks = ledger.chunk[1].table_chunk = 0xffff'ffff;
  const auto counter = open_run_counter(std::move(file), {}, {}).value();
  counter->read();
  tool::RunResult result;
  ASSERT_FALSE(counter->finish(result));
  EXPECT_THAT(counter->finish(result).error().cause, HasSubstr("overwritten"));

  std::ranges::fill(ledger.failure, 'x');
  EXPECT_THAT(uncounted_code_notes(ledger).back(),
              ::testing::EndsWith(' ' + std::string(256, 'x')));
}

TEST(SoftMeter, AReadingThatStepsBackLosesNothing) {
  Accumulator meter;
  meter.set_counting(true);
  std::vector<std::uint64_t> intervals;
  for (const std::uint64_t reading : {100U, 95U, 130U}) {
    meter.advance({.total = {{reading}}}, 0);
    intervals.push_back(meter.interval().total.of[instructions]);
  }
  EXPECT_THAT(intervals, ElementsAre(100, 0, 30));
  EXPECT_EQ(meter.whole().total.of[instructions], 130);
}

}  // namespace
}  // namespace perftally::soft
