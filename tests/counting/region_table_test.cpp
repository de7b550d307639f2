#include "counting/regions/table.hpp"

#include <gmock/gmock.h>

#include <cstring>
#include <random>

#include "support/counts.hpp"

namespace perftally::counting {
namespace {

class RegionTableTest : public ::testing::Test {
 protected:
  RegionTable create(std::size_t size) {
    auto memory = TableMemory::anonymous(size).value();
    bytes = memory->bytes();
    return RegionTable::create(std::move(memory), {"cycles", "tables"}).value();
  }

  bool call(RegionTable& table, const std::string& name, const RegionUsage& usage,
            std::uint64_t owner = 1) {
    RegionTable::Owner process{.number = owner};
    const auto entry = table.claim(process, name, events);
    if (!entry) return table.count_lost_call(), false;
    RegionTable::count_entering(*entry);
    RegionTable::add_counts(*entry, {&usage, 1}, {&usage, 1});
    RegionTable::count_leaving(*entry);
    return true;
  }

  std::span<std::byte> bytes;
  RegionEvents events{{CountedEvent{.label = testing::counted("cycles", 0).label()}}};
};

TEST_F(RegionTableTest, ScalesTheSumOfCallsSomeOfWhichHadNoCounter) {
  RegionTable table = create(8192);
  call(table, "work", {.usage = {120, 50, 50}, .bias = 20});
  call(table, "work", {.usage = {0, 50, 0}}, 2);
  const RegionCounts region = table.read(1, 2).at(0);
  EXPECT_EQ(region.calls, 2);
  EXPECT_EQ(region.inclusive["cycles"].value(), 200);
  EXPECT_EQ(region.inclusive["cycles"].status(), Status::scaled);
  EXPECT_EQ(table.read(1, 1).at(0).inclusive["cycles"].value(), 100);
  EXPECT_EQ(table.request().event_dir, "tables");
}

TEST_F(RegionTableTest, KeepsWhatItHasWhenItIsFullAndSaysThatCallsWereLost) {
  RegionTable table = create(4096);
  std::size_t kept = 0;
  while (call(table, std::to_string(kept), {.usage = {1, 1, 1}})) ++kept;
  EXPECT_GT(kept, 5);
  EXPECT_TRUE(table.overflowed());
  const std::vector<RegionCounts> all = table.read(1, 2);
  ASSERT_EQ(all.size(), kept + 1);
  EXPECT_EQ(all.front().inclusive.at(0).flags(), Flag::partial);
  EXPECT_EQ(all.back().name, RegionTable::lost_name);
  EXPECT_EQ(all.back().calls, 1);
}

TEST_F(RegionTableTest, GivesAnEntryToOneThreadAtATime) {
  RegionTable table = create(8192);
  RegionTable::Owner process{.number = 1};
  const auto first = table.claim(process, "work", events).value();
  const auto second = table.claim(process, "work", events).value();
  EXPECT_NE(first.offset, second.offset);
  RegionTable::count_entering(first);
  RegionTable::count_entering(second);
  EXPECT_EQ(table.read(1, 1).at(0).calls, 2);

  RegionTable::release(second);
  EXPECT_EQ(table.claim(process, "work", events).value().offset, second.offset);
}

TEST_F(RegionTableTest, IsReadSafelyWhateverTheProgramWroteOnIt) {
  std::mt19937_64 random{1};
  for (int round = 0; round < 500; ++round) {
    RegionTable table = create(4096);
    for (const char* name : {"a", "b", "c"}) call(table, name, {.usage = {1, 1, 1}});
    for (int damage = 0; damage < 6; ++damage) {
      const std::uint64_t word = random() % 2 == 0 ? random() : random() % 16 * 64;
      std::memcpy(&bytes[random() % 128 * 8], &word, sizeof word);
    }
    EXPECT_LE(table.read(1, 2).size(), bytes.size() / 48);
    EXPECT_LE(table.request().events.size(), bytes.size());
  }
}

}  // namespace
}  // namespace perftally::counting
