// How the tool reads a ledger, with the test in the translator's place.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include "run/translation.hpp"

namespace perftally::soft {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using translator::instructions;
using translator::Piece;

class SoftLedger : public ::testing::Test {
 protected:
  template <class Value>
  void put(std::uint32_t piece, std::uint32_t slot, const Value& value) {
    const auto at = static_cast<off_t>(translator::Ledger::offset_of(piece) + slot * sizeof value);
    ASSERT_EQ(pwrite(fd.get(), &value, sizeof value, at), sizeof value);
  }
  /// Piece 0 is the table of the sheets after it, each of which is worth 3 x 10 + 5 x 1.
  void add_sheets(std::initializer_list<Piece::State> states) {
    constexpr std::uint32_t last_slot = translator::slot_count - 1;
    put(0, translator::event_count, translator::Weight{{3}});
    put(0, last_slot, translator::Weight{{5}});
    ledger.piece[0].tag = Piece::table;
    ledger.pieces_used = 1;
    for (const Piece::State state : states) {
      const std::uint32_t sheet = ledger.pieces_used++;
      put(sheet, translator::event_count, std::uint64_t{10});
      put(sheet, last_slot, std::uint64_t{1});
      ledger.piece[sheet].tag = state;
      ++ledger.piece[0].users;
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

TEST_F(SoftLedger, FreesEndedSheetsAndThenTheirTable) {
  const blkcnt_t empty = blocks();
  add_sheets({Piece::ended_sheet, Piece::live_sheet});
  const blkcnt_t full = blocks();
  EXPECT_EQ(reader.read().total.of[instructions], 70);
  EXPECT_EQ(blocks(), full) << "reading filled a hole";

  reader.reclaim(true);
  EXPECT_EQ(ledger.piece[1].tag, Piece::free);
  EXPECT_EQ(ledger.piece[2].tag, Piece::live_sheet) << "its thread has not started";

  ledger.piece[2].tid = std::numeric_limits<pid_t>::max();
  reader.reclaim(true);
  EXPECT_EQ(ledger.piece[0].tag, Piece::free);
  EXPECT_EQ(blocks(), empty);
  EXPECT_EQ(reader.read().total.of[instructions], 70);
  EXPECT_FALSE(reader.damaged());
}

TEST_F(SoftLedger, AThreadHasTheNameOfItsNewestSheet) {
  LedgerReader by_thread{file, LedgerReader::Scope::each_thread};
  add_sheets({Piece::ended_sheet, Piece::live_sheet});
  ledger.piece[2].serial = 7;
  std::ranges::copy("before", ledger.piece[2].name);
  by_thread.reclaim(false);

  ledger.piece[1].serial = 7;
  std::ranges::copy("after", ledger.piece[1].name);
  ++ledger.piece[0].users;
  ledger.piece[1].tag = ledger.piece[2].tag = Piece::ended_sheet;
  by_thread.reclaim(false);
  EXPECT_EQ(by_thread.read().threads.at(7).name, "after");
}

TEST_F(SoftLedger, NonsenseIsAnErrorAndNotACount) {
  add_sheets({Piece::live_sheet});
  ledger.pieces_used = ledger.pieces = ledger.piece[1].table_piece = 0xffff'ffff;
  const events::Plan plan;
  run::Translation translation{std::move(file), plan, {}};
  translation.read();
  ASSERT_FALSE(translation.check());
  EXPECT_THAT(translation.check().error().cause, HasSubstr("overwritten"));

  std::ranges::fill(ledger.failure, 'x');
  EXPECT_THAT(translation.notes().back(), ::testing::EndsWith(' ' + std::string(256, 'x')));
}

TEST(SoftMeter, AReadingThatStepsBackLosesNothing) {
  Meter meter;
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
