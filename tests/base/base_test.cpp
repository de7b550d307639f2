// The string helpers.

#include <gtest/gtest.h>

#include "base/text.hpp"

namespace perftally {
namespace {

TEST(Text, GroupsDigits) {
  EXPECT_EQ(group_digits(0), "0");
  EXPECT_EQ(group_digits(999), "999");
  EXPECT_EQ(group_digits(~std::uint64_t{0}), "18,446,744,073,709,551,615");
  EXPECT_EQ(group_digits(-123456.789, 2), "-123,456.79");
}

TEST(Text, ParsesOnlyWholeNumbers) {
  EXPECT_EQ(parse_unsigned("0x1F"), 31);
  EXPECT_EQ(parse_unsigned("010"), 10);
  for (const char* bad : {"", "-1", "1 ", "1,000", "0x", "18446744073709551616"}) {
    EXPECT_EQ(parse_unsigned(bad), std::nullopt) << bad;
  }
}

TEST(Text, SpellsOutControlCharacters) {
  EXPECT_EQ(printable("a\x1b[2J\né"), "a\\x1b[2J\\x0aé");
  EXPECT_EQ(printable("\xc2\x9bJ \x9bJ €µ"), "\\xc2\\x9bJ \\x9bJ €µ");
}

}  // namespace
}  // namespace perftally
