// Reads the parts of the ledger that exist only when counting by function: the block descriptions
// and the address map (see translator/abi/block_description.hpp).
#pragma once

#include "engines/soft/ledger/block_index.hpp"
#include "engines/soft/ledger/file.hpp"

namespace perftally::soft {

struct CodeModule {
  std::string path;  ///< Empty for anonymous memory.
  translator::Module record{};
};

struct CodeGenerator {
  std::vector<std::string> jitdumps;
  translator::JitProcess record{};
};

// The next two return false if the ledger is corrupt.

/// Adds consecutive block counters to `passes`. `table` is the chunk with those blocks' events.
[[nodiscard]] bool add_passes(BlockRunCounts& passes, BlockIndex& index, const LedgerFile& file,
                              std::uint32_t table, const LedgerFile::CounterRun& slots);
/// Adds the counters of single instructions to `passes`. They are in no counter page, so they are
/// also added to `total`.
[[nodiscard]] bool add_singles(BlockRunCounts& passes, translator::EventCounts& total,
                               BlockIndex& index, const LedgerFile& file);

/// Empty for a module that the translator could not identify.
std::optional<CodeModule> read_module(const LedgerFile& file, std::uint32_t index);
CodeGenerator read_generator(const LedgerFile& file, std::uint32_t index);
/// All the JitWindows in the address map, in index order.
std::vector<translator::JitWindow> read_sightings(const LedgerFile& file);

}  // namespace perftally::soft
