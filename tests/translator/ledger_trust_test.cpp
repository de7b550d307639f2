// A counted process can write anything to the ledger, and the tool must come to no harm by it.

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstring>

#include "engines/soft/ledger/address_map_reader.hpp"
#include "engines/soft/task/run_notes.hpp"

namespace perftally::soft {
namespace {

TEST(LedgerTrust, AListOfFilesFullOfNonsenseIsReadWithinItsBounds) {
  const LedgerFile file = LedgerFile::create().value();
  translator::MappedFiles& files = file.ledger().mapped_files;
  std::memset(static_cast<void*>(&files), 0xff, sizeof files);
  EXPECT_EQ(find_overwritten(files), "");
}

TEST(LedgerTrust, AChainOfModulesIsNotFollowed) {
  const LedgerFile file = LedgerFile::create().value();
  for (std::uint32_t index = 1; index <= 3; ++index) {
    const translator::Module module{.path = 1, .file = index - 1};
    const auto at =
        static_cast<off_t>(translator::Ledger::offset_of(0) +
                           offsetof(translator::AddressMap, modules) + index * sizeof module);
    ASSERT_EQ(pwrite(file.descriptor(), &module, sizeof module, at), sizeof module);
  }
  EXPECT_TRUE(read_module(file, 2));
  EXPECT_FALSE(read_module(file, 3));
}

}  // namespace
}  // namespace perftally::soft
