// The layout that all tables share.

#include "text/tables/table.hpp"

#include <gtest/gtest.h>

namespace perftally {
namespace {

TEST(TextTable, AlignsByDisplayWidthAndTrimsLines) {
  TextTable table{{{}, {Align::right, 3}, {}}};
  table.add({"日本", "1", "x"});
  table.add({"é", "1,000", ""});
  EXPECT_EQ(table.text(), "  日本       1  x\n  é      1,000\n");
}

TEST(TextTable, AHeadingWidensNoColumn) {
  TextTable table{{{}, {Align::right}}};
  table.add({"a long heading"});
  table.add({"a", "1"});
  EXPECT_EQ(table.text(), "  a long heading\n  a  1\n");
  EXPECT_EQ(table.room_for(0), 75U);
}

TEST(TextTable, AFirstCellThatIsTooWideGetsItsOwnLine) {
  TextTable table{{{}, {Align::right}}};
  table.add({"instructions", "12"});
  table.columns[0].width = 4;
  EXPECT_EQ(table.text(), "  instructions\n        12\n");
}

TEST(Labelled, WrapsBesideTheLastLineOfTheLabel) {
  const std::string word(40, 'w');
  EXPECT_EQ(labelled("title\n│ ", word + ' ' + word), "title\n│ " + word + "\n  " + word + '\n');
}

TEST(Labelled, EscapesWhatCouldDriveATerminal) {
  EXPECT_EQ(labelled("note: ", "\x1b[2J\xff"), "note: \\x1b[2J\\xff\n");
}

}  // namespace
}  // namespace perftally
